package alert

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headway/headway/internal/backoff"
)

const (
	requestTimeout = 10 * time.Second
	// longestAnswer bounds what is read from a receiver.
	longestAnswer     = 64 << 20
	firstRetry        = time.Second
	longestRetry      = time.Minute
	longestRetryAfter = 10 * time.Minute
)

// CheckURL says what is wrong with a receiver's URL, without quoting any of it.
func CheckURL(typed string) error {
	_, err := parseURL(typed)
	return err
}

func parseURL(typed string) (*url.URL, error) {
	const encodePassword = "percent-encode any # / ? % or space in a password"
	typed = strings.TrimSpace(typed)
	u, err := url.Parse(typed)
	switch lower := strings.ToLower(typed); {
	case typed == "":
		return nil, errors.New("the URL is empty")
	case !strings.HasPrefix(lower, "http://") && !strings.HasPrefix(lower, "https://"):
		return nil, errors.New("the URL must start with http:// or https://")
	case strings.ContainsAny(typed, " \t\r\n"):
		return nil, errors.New("the URL holds a space or a line break: give one URL at a time, and " + encodePassword)
	case err != nil || strings.Contains(u.Fragment, "@"):
		return nil, errors.New("the URL is malformed: check its port, and " + encodePassword)
	case u.Hostname() == "":
		return nil, errors.New("the URL has no host")
	}
	return u, nil
}

// newClient follows no redirect, which would turn a POST into a GET that seems to succeed.
func newClient() *http.Client {
	return &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: 2 * resendEvery},
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// refusalError is an answer that is not a success. Its body is left out, as it may quote the URL.
type refusalError struct {
	status     int
	retryAfter time.Duration
}

func (e *refusalError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("it answered %d %s", e.status, http.StatusText(e.status)))
	if e.status/100 == 3 {
		text += ": give the URL that it redirects to"
	}
	return text
}

// permanent reports whether the receiver turned this request down, as against being unable to take any.
func permanent(err error) bool {
	r, refused := errors.AsType[*refusalError](err)
	return refused && r.status < 500 && r.status != http.StatusTooManyRequests && r.status != http.StatusRequestTimeout
}

// aboutContent reports whether a smaller request might be accepted.
func aboutContent(err error) bool {
	r, refused := errors.AsType[*refusalError](err)
	statuses := []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}
	return refused && slices.Contains(statuses, r.status)
}

// exchange sends a body, if any, and decodes the answer, if one is wanted. Any
// part of the URL may be a secret, so its errors hold none.
func exchange(ctx context.Context, client *http.Client, method string, to *url.URL, body, answer any) error {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return fmt.Errorf("encode the message: %w", err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, to.String(), &encoded)
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "headway")
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return &refusalError{status: response.StatusCode, retryAfter: retryAfter(response.Header.Get("Retry-After"))}
	}
	if answer != nil && json.NewDecoder(io.LimitReader(response.Body, longestAnswer)).Decode(answer) != nil {
		return errors.New("its answer is not a list of alerts: check that it is an Alertmanager")
	}
	return nil
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	return 0
}

// withoutURL words a failure afresh, since those of net/http quote the URL, the host or the answer.
func withoutURL(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host name does not resolve")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate is not accepted: check its name and dates, or give its CA in SSL_CERT_FILE")
	}
	if system, ok := errors.AsType[*os.SyscallError](err); ok {
		return system
	}
	if timeout, ok := errors.AsType[net.Error](err); (ok && timeout.Timeout()) || errors.Is(err, context.Canceled) {
		return errors.New("it did not answer in time")
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New("it does not speak TLS: use http://")
	}
	return errors.New("it gave no HTTP answer: check the port, and http:// against https://")
}

// retryDelay is the wait before the next try at a receiver that has failed with err, after some earlier failures in a row.
func retryDelay(err error, earlier int) time.Duration {
	delay := backoff.Exponential{Min: firstRetry, Max: longestRetry}.WithoutJitter(earlier + 1)
	if r, ok := errors.AsType[*refusalError](err); ok {
		return max(delay, min(r.retryAfter, longestRetryAfter))
	}
	return delay
}
