package serve_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"

	"github.com/headway/headway/internal/serve"
)

const usersFile = "basic_auth_users:\n  ops: " + hashOfPw + "\n"

// listening returns the address of a server that answers 204 to whoever is let in.
func listening(t *testing.T, access serve.Access) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := serve.HTTP(t.Context(), listener, handler, access, slog.New(slog.DiscardHandler)); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(serving.Wait)
	return listener.Addr().String()
}

// status is 0 if there is no answer. Each request has a new connection.
func status(ctx context.Context, settings *tls.Config, url, host string) int {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	request.Host = host
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: settings, DisableKeepAlives: true, ForceAttemptHTTP2: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func wantStatus(t *testing.T, url, host string, want int) {
	t.Helper()
	if got := status(t.Context(), nil, url, host); got != want {
		t.Errorf("%s as %q gives %d, want %d", url, host, got, want)
	}
}

func rewrite(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Error(err)
	}
}

func TestLoopbackAnswersOnlyToItsOwnNames(t *testing.T) {
	url := "http://" + listening(t, serve.Access{ExternalURL: func() string { return "https://Ops.example.com/lag" }})
	for _, host := range []string{"localhost:1", "LOCALHOST.", "lag.localhost", "127.0.0.2:80", "[::1]:9480", "ops.example.com:443"} {
		wantStatus(t, url, host, http.StatusNoContent)
	}
	for _, host := range []string{
		"other.example", "localhost.example", "127.0.0.1.example:9480", "a.ops.example.com", "notlocalhost", "192.0.2.1",
	} {
		wantStatus(t, url, host, http.StatusForbidden)
	}
	wantStatus(t, "http://"+listening(t, serve.Access{}), "other.example", http.StatusForbidden)
	noUsers := serve.Access{WebConfig: saveWebConfig(t, "basic_auth_users: {}")}
	wantStatus(t, "http://"+listening(t, noUsers), "other.example", http.StatusForbidden)
	wantStatus(t, "http://ops:pw@"+listening(t, serve.Access{WebConfig: saveWebConfig(t, usersFile)}),
		"other.example", http.StatusNoContent)
}

func TestPasswordsOutlastAHalfWrittenFile(t *testing.T) {
	whole := "http_server_config: {http2: false}\n" + usersFile
	path := saveWebConfig(t, whole)
	address := listening(t, serve.Access{WebConfig: path})
	wantStatus(t, "http://ops:pw@"+address, "", http.StatusNoContent)
	for length := range len(whole) - 2 {
		rewrite(t, path, whole[:length])
		wantStatus(t, "http://"+address, "", http.StatusUnauthorized)
		wantStatus(t, "http://ops:pw@"+address, "", http.StatusNoContent)
	}

	var writing sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	writing.Go(func() {
		for ctx.Err() == nil {
			rewrite(t, path, whole)
		}
	})
	for range 100 {
		wantStatus(t, "http://ops:wrong@"+address, "", http.StatusUnauthorized)
	}
	stop()
	writing.Wait()

	rewrite(t, path, "basic_auth_users:\n  dev: "+hashOfPw)
	wantStatus(t, "http://ops:pw@"+address, "", http.StatusUnauthorized)
	wantStatus(t, "http://dev:pw@"+address, "", http.StatusNoContent)
}

func TestTheRateLimitOfAWebConfigurationHolds(t *testing.T) {
	url := "http://" + listening(t, serve.Access{WebConfig: saveWebConfig(t, "rate_limit: {burst: 1, interval: 1h}")})
	wantStatus(t, url, "", http.StatusNoContent)
	wantStatus(t, url, "", http.StatusTooManyRequests)
}

func TestClientCertificatesOutlastAHalfWrittenFile(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	pair, roots := donor.TLS.Certificates[0], x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	half := fmt.Sprintf("tls_server_config:\n  min_version: TLS13\n  cert: %q\n  key: %q\n",
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	whole := half + "  client_auth_type: RequireAnyClientCert\n"
	path := saveWebConfig(t, whole)
	url := "https://" + listening(t, serve.Access{WebConfig: path})
	for _, text := range []string{whole, half, ""} {
		if text != whole {
			rewrite(t, path, text)
		}
		with := status(t.Context(), &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}, url, "")
		if without := status(t.Context(), &tls.Config{RootCAs: roots}, url, ""); with != http.StatusNoContent || without != 0 {
			t.Errorf("with %d bytes of the file: %d with a certificate, and %d without", len(text), with, without)
		}
	}
}
