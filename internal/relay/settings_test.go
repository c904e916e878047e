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

func TestJoinedCallsAreNoMoreThanThereAreDescriptorsFor(t *testing.T) {
	for openFiles, want := range map[int]int{1 << 20: mostJoined, 4096: 3840, 512: 0} {
		s := Settings{Service: Config{Targets: []string{"http://service"}}}
		s.FitOpenFiles(openFiles, slog.New(slog.DiscardHandler))
		if s.Service.WidenTo != want {
			t.Errorf("with %d descriptors the most calls may rise to %d, want %d", openFiles, s.Service.WidenTo, want)
		}
	}
}
