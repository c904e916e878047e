package serve

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/exporter-toolkit/web"
)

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
		return errors.New(plainly(err.Error()))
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
	safe := slog.NewRecord(r.Time, r.Level, plainly(r.Message), r.PC)
	r.Attrs(func(attr slog.Attr) bool {
		safe.AddAttrs(slog.String(attr.Key, plainly(attr.Value.String())))
		return true
	})
	return h.Handler.Handle(ctx, safe)
}
