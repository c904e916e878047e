package headway_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

// blockedWriter takes nothing until it is closed.
type blockedWriter chan struct{}

func (w blockedWriter) Write(p []byte) (int, error) {
	<-w
	return len(p), nil
}

func TestALoggerThatBlocksStopsNeitherWorkNorShutdown(t *testing.T) {
	bubble(t, "with more dead letters than lines can wait", func(t *testing.T) {
		const records = 9000
		log := make(blockedWriter)
		defer close(log)
		r := &rig{t: t, lanes: map[int32]*consume.Lane{}, final: map[int32]consume.Progress{}}
		var err error
		r.Consumer, err = headway.New(r, func(context.Context, *headway.Record) error { return headway.Permanent(errBoom) },
			headway.Config{Logger: slog.New(slog.NewTextHandler(log, nil)), DeadLetters: headway.DeadLetterPolicy{Burst: records}})
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		done := make(chan error, 1)
		go func() { done <- r.Run(ctx) }()
		pass(time.Second)
		r.send(0, distinctKeys(records)...)
		pass(time.Second)
		r.wantProgress(0, "{9000 []}")
		r.wantProblem("lines of the log were dropped")
		stop()
		pass(5 * time.Second)
		if len(done) == 0 {
			t.Error("Run has not returned")
		}
	})
}
