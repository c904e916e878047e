package relay

import "testing"

func TestConnectionsLeaveRoomUnderTheLimitOnOpenFiles(t *testing.T) {
	for _, c := range []struct{ targets, openFiles, running, idle int }{
		{1, 64, 32, 32}, {4, 64, 16, 4}, {1, 1024, 256, 256}, {8, 1024, 256, 64}, {8, 1 << 20, 256, 256},
	} {
		if running, idle := fitConnections(256, c.targets, c.openFiles); running != c.running || idle != c.idle {
			t.Errorf("%+v: got %d running and %d idle", c, running, idle)
		}
	}
}
