package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// Access says whom a server answers.
type Access struct {
	// WebConfig is the path of a file that adds TLS and authentication. It is read anew as it is used.
	WebConfig string
	// ExternalURL, if set, returns the URL at which people reach the server. That may be empty, and may change.
	ExternalURL func() string
}

func (a Access) externalURL() string {
	if a.ExternalURL == nil {
		return ""
	}
	return a.ExternalURL()
}

// HTTP serves until ctx ends, and then closes the listener.
func HTTP(ctx context.Context, listener net.Listener, handler http.Handler, access Access, log *slog.Logger) error {
	file, err := openWebFile(access.WebConfig, log)
	if err != nil {
		_ = listener.Close()
		return err
	}
	first := file.policy
	loopback := OnLoopback(listener)
	own := ownNames()
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch policy := file.current(); {
			case loopback && !policy.authenticates() && !knownHost(r.Host, own, access.externalURL()):
				http.Error(w, unknownHost, http.StatusForbidden)
			case policy.admit(w, r):
				handler.ServeHTTP(w, policy.withUser(r))
			}
		}),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	if first.tls != nil {
		protocols := []string{"http/1.1"}
		if first.HTTPConfig.HTTP2 {
			protocols = []string{"h2", "http/1.1"}
		}
		listener = tls.NewListener(listener, file.tlsConfig(protocols))
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
