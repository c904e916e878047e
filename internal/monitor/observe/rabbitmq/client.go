package rabbitmq

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
)

const (
	requestTimeout = 15 * time.Second
	largestAnswer  = 16 << 20
	retries        = 2
	retryWait      = 250 * time.Millisecond

	enablePlugin = "Give the management API's address, usually on port " + defaultPort +
		". If the plugin is off, run: rabbitmq-plugins enable rabbitmq_management"
)

// failure is a request's problem, with the status and body of its answer if it had one.
type failure struct {
	report.Problem
	status int
	body   []byte
}

// noSuchObject tells the broker's 404 from that of a proxy which has lost its way to the broker.
func (f *failure) noSuchObject() bool {
	return f.status == http.StatusNotFound && bytes.Contains(f.body, []byte("Object Not Found"))
}

func newClient() *http.Client {
	return &http.Client{
		Timeout:   requestTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute},
		// The password goes only where the user sent it.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// get asks again after a 500, which a listing gives if one of its virtual hosts is being deleted.
func (o *Observer) get(ctx context.Context, route string, query url.Values, answer any) *failure {
	failed := o.getOnce(ctx, route, query, answer)
	for range retries {
		if failed == nil || failed.status != http.StatusInternalServerError {
			break
		}
		backoff.Sleep(ctx, retryWait)
		failed = o.getOnce(ctx, route, query, answer)
	}
	return failed
}

func (o *Observer) getOnce(ctx context.Context, route string, query url.Values, answer any) *failure {
	address := o.config.Address
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.URL+"/api/"+route+"?"+query.Encode(), http.NoBody)
	if err != nil {
		return &failure{Problem: unanswered(address.URL, err)}
	}
	request.SetBasicAuth(address.User, address.Password)
	response, err := o.client.Do(request)
	if err != nil {
		return &failure{Problem: unanswered(address.URL, err)}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	switch {
	case err != nil:
		return &failure{Problem: unanswered(address.URL, err)}
	case response.StatusCode != http.StatusOK:
		return &failure{refused(address, response.StatusCode, string(body)), response.StatusCode, body}
	case json.Unmarshal(body, answer) != nil:
		return &failure{Problem: notTheAPI(address.URL)}
	default:
		return nil
	}
}

func problem(kind report.ProblemKind, message, fix string) report.Problem {
	return report.Problem{Kind: kind, Message: names.Escape(message), Fix: fix}
}

func notTheAPI(address string) report.Problem {
	return problem(report.Failed, "the answer of "+address+" is not that of RabbitMQ's management API", enablePlugin)
}

func unanswered(address string, err error) report.Problem {
	if wrapped, found := errors.AsType[*url.Error](err); found {
		if wrapped.Timeout() {
			return problem(report.Unreachable, address+" did not answer in time", "Check the address, the network and the node's load.")
		}
		err = wrapped.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case strings.Contains(err.Error(), `"AMQP`): // The greeting with which that port turns others away.
		return problem(report.Unreachable, address+" is RabbitMQ's AMQP port, not its management API", enablePlugin)
	case errors.Is(err, syscall.ECONNREFUSED):
		return problem(report.Unreachable,
			"nothing listens at "+address+": the node is down, or its management plugin is not enabled", enablePlugin)
	case untrusted:
		return problem(report.Unreachable, fmt.Sprintf("the certificate of %s is not trusted: %v", address, err),
			"Name the file of its authority in SSL_CERT_FILE.")
	case notTLS || errors.Is(err, http.ErrSchemeMismatch):
		return problem(report.Unreachable, address+" does not speak TLS",
			"Write http://, or give the management API's TLS port, usually 15671.")
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		return problem(report.Unreachable, address+" hung up: it may be an AMQP port, want https, or be shutting down", enablePlugin)
	default:
		return problem(report.Unreachable, fmt.Sprintf("cannot reach %s: %v", address, err), "Check the address and the network.")
	}
}

// refused quotes nothing of the answer, in which a proxy may repeat the request.
func refused(a Address, status int, body string) report.Problem {
	switch {
	case status == http.StatusUnauthorized && strings.Contains(body, "Not management user"), status == http.StatusForbidden:
		return problem(report.Denied, fmt.Sprintf("user %s may not use the management API at %s", a.User, a.URL),
			"Give the user the monitoring tag: rabbitmqctl set_user_tags USER monitoring")
	case status == http.StatusUnauthorized:
		return problem(report.Denied, fmt.Sprintf("%s refused the user name or password of %s", a.URL, a.User),
			"Give them with --rabbitmq-user, and --rabbitmq-password-file or HEADWAY_RABBITMQ_PASSWORD. "+
				"The user guest works only on the broker's own host.")
	case status == http.StatusNotFound:
		return problem(report.Failed,
			"there is no management API at "+a.URL+": the management plugin is not enabled, or the port or path is another's",
			enablePlugin)
	case status < http.StatusBadRequest:
		return problem(report.Failed, a.URL+" redirects elsewhere", "Give the address that it leads to, perhaps with https.")
	default:
		return problem(report.Failed, fmt.Sprintf("%s answered %d %s", a.URL, status, http.StatusText(status)),
			"Look in the log of the node, and of any proxy before it.")
	}
}
