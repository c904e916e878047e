package serve

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/prometheus/exporter-toolkit/web"

	"github.com/headway/headway/internal/config"
)

// CheckWebConfig reads a web configuration file, with the certificates that it names.
func CheckWebConfig(path string) error {
	if err := web.Validate(path); err != nil {
		return errors.New(withoutValues(err.Error()))
	}
	return nil
}

// yamlValue is how the parser of the web configuration quotes a misplaced value, which may be a password.
var yamlValue = regexp.MustCompile("(?s)(cannot unmarshal \\S+) `.*?` into")

func withoutValues(text string) string { return yamlValue.ReplaceAllString(text, "$1 into") }

// Scheme is that of the URLs under a web configuration file that has been checked.
func Scheme(webConfig string) string {
	if top, err := config.Read(webConfig); err == nil && len(top.Get("tls-server-config").Sections) > 0 {
		return "https"
	}
	return "http"
}

// HTTP serves until ctx ends, and then closes the listener. The web configuration
// file, if there is one, adds TLS and authentication, and is read anew as it is used.
func HTTP(ctx context.Context, listener net.Listener, handler http.Handler, webConfig string, log *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(warningsOnly{log.Handler()}, slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		failed <- web.Serve(listener, server, &web.FlagConfig{WebConfigFile: &webConfig}, slog.New(warningsOnly{log.Handler()}))
	}()
	select {
	case err := <-failed:
		_ = listener.Close()
		return errors.New(withoutValues(err.Error()))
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

// warningsOnly leaves it to our caller to say where the server listens, and quotes nothing
// of the web configuration.
type warningsOnly struct{ slog.Handler }

func (warningsOnly) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (h warningsOnly) Handle(ctx context.Context, r slog.Record) error {
	safe := slog.NewRecord(r.Time, r.Level, withoutValues(r.Message), r.PC)
	r.Attrs(func(attr slog.Attr) bool {
		safe.AddAttrs(slog.String(attr.Key, withoutValues(attr.Value.String())))
		return true
	})
	return h.Handler.Handle(ctx, safe)
}
