package alert

import (
	"context"

	"github.com/headway/headway/internal/monitor/board"
)

// share is the part of the work that an Alerter has, where copies of the server divide it. The zero share is all.
type share struct {
	cluster string
	turn    func(context.Context) error
}

// For returns a new Alerter of one cluster, which counts in the same metrics. Before each request it calls turn, which waits until this
// copy may speak for the cluster, or fails if it no longer will.
func (a *Alerter) For(cluster string, turn func(context.Context) error) *Alerter {
	one := New(a.board, a.log)
	one.metrics, one.share = a.metrics, share{cluster, turn}
	return one
}

// CatchUp waits until Run has acted on the board as it is now.
func (a *Alerter) CatchUp(ctx context.Context) {
	for range 2 { // The second is taken only after the step that the first began.
		select {
		case a.nudged <- struct{}{}:
		case <-ctx.Done():
		}
	}
}

func (s share) of(v *board.View) *board.View {
	if s.turn == nil {
		return v
	}
	own := *v
	own.Clusters = nil
	if c := v.Cluster(s.cluster); c != nil {
		own.Clusters = []board.Cluster{*c}
	}
	return &own
}

func (s share) awaitTurn(ctx context.Context) error {
	if s.turn == nil {
		return nil
	}
	return s.turn(ctx)
}

// end leaves the counting of its open alerts to the copy that goes on with them.
func (s share) end(m *metrics) {
	if s.turn != nil {
		m.countOpen(s.cluster, nil)
	}
}
