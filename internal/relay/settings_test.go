package relay

import (
	"log/slog"
	"testing"
)

func TestAMinimumAboveTheDefaultMaximumGetsItsConnections(t *testing.T) {
	s := Settings{Service: Config{Targets: []string{"http://service"}}}
	s.Consumer.MinConcurrency = 512
	s.FitOpenFiles(1<<20, slog.New(slog.DiscardHandler))
	if s.Service.Connections != 512 || s.Consumer.MinConcurrency != 512 {
		t.Errorf("%d connections are kept for a minimum of %d calls, want 512 of each", s.Service.Connections, s.Consumer.MinConcurrency)
	}
}
