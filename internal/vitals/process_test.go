package vitals

import (
	"runtime"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
)

func TestCPUShareIsUnknownAtFirstAndThenFollowsUse(t *testing.T) {
	var p Process
	now := time.Now()
	if share, processors, resent := p.Sample(now); share.Known() || resent.Known() || processors != runtime.GOMAXPROCS(0) {
		t.Errorf("the first sample is %v, %d, %v", share, processors, resent)
	}
	start, ok := cpuTime()
	if !ok {
		t.Skip("this system does not give processor time")
	}
	for used := start; used < start+20*time.Millisecond; {
		used, _ = cpuTime()
	}
	// The clock is ours, so the shares do not depend on how busy the machine is.
	if share, _, _ := p.Sample(now.Add(time.Microsecond)); share != maybe.Of(1.0) {
		t.Errorf("the share after burning is %v, want 1", share)
	}
	if share, _, _ := p.Sample(now.Add(time.Hour)); share.Or(1) > 0.01 {
		t.Errorf("the share after an idle hour is %v", share)
	}
}

func TestRatioFadesAndStartsAgainWhenACounterGoesBack(t *testing.T) {
	var r ratio
	var unknown maybe.Value[float64]
	for i, step := range []struct {
		part, whole float64
		ok          bool
		want        maybe.Value[float64]
	}{
		{50, 1000, true, unknown},
		{50, 1000, true, unknown},
		{150, 1200, true, maybe.Of(0.5)},
		{150, 1300, true, maybe.Of(0.25)},
		{150, 10, true, unknown},
		{0, 0, false, unknown},
		{160, 110, true, unknown},
		{170, 210, true, maybe.Of(0.1)},
	} {
		if got := r.update(step.part, step.whole, step.ok, 0.5); got != step.want {
			t.Errorf("step %d: %v, want %v", i, got, step.want)
		}
	}
}

const snmp = "Ip: Forwarding DefaultTTL\nIp: 1 64\nTcp: MaxConn InSegs OutSegs RetransSegs\nTcp: -1 800 900 12\nUdp: NoPorts\nUdp: 3\n"

func TestTCPSegments(t *testing.T) {
	if resent, sent, ok := tcpSegments(snmp); resent != 12 || sent != 900 || !ok {
		t.Errorf("got %v of %v, %t", resent, sent, ok)
	}
	for _, text := range []string{
		"", "Tcp: OutSegs RetransSegs\n", "Tcp: OutSegs RetransSegs\nTcp: 1\n", "Tcp: OutSegs\nTcp: 1\n",
		"Tcp: OutSegs RetransSegs\nTcp: 1 -2\n",
	} {
		if _, _, ok := tcpSegments(text); ok {
			t.Errorf("accepted %q", text)
		}
	}
}

func FuzzTCPSegments(f *testing.F) {
	f.Add(snmp)
	f.Fuzz(func(t *testing.T, text string) {
		if resent, sent, ok := tcpSegments(text); ok && (resent < 0 || sent < 0) {
			t.Errorf("got %v of %v", resent, sent)
		}
	})
}
