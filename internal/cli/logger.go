package cli

import (
	"log/slog"
	"os/signal"
	"syscall"
	"time"

	"github.com/headway/headway/internal/logqueue"
)

// logger is for a command that is left running.
func (a *app) logger() *slog.Logger { return a.queuedLogger(a.logFormat()) }

func (a *app) logFormat() slog.Handler {
	if a.json {
		return slog.NewJSONHandler(a.Stderr, nil)
	}
	return slog.NewTextHandler(a.Stderr, nil)
}

// queuedLogger keeps any trouble with the reader of stderr from stopping the command.
func (a *app) queuedLogger(handler slog.Handler) *slog.Logger {
	signal.Ignore(syscall.SIGPIPE)
	a.logQueue = logqueue.New(handler)
	return slog.New(a.logQueue)
}

func (a *app) flushLog() {
	if a.logQueue != nil {
		a.logQueue.Flush()
	}
}

// logFailure does not let a command that was left running wait long for the reader of stderr.
func (a *app) logFailure(text string) {
	if a.logQueue == nil {
		a.log(text)
		return
	}
	written := make(chan struct{})
	go func() {
		a.log(text)
		close(written)
	}()
	select {
	case <-written:
	case <-time.After(logqueue.Patience):
	}
}
