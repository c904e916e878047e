package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume/failure"
)

func TestACrashAndAFullDiskLeaveOnlyWholeLines(t *testing.T) {
	const room = 1 << 20
	earlier := strings.Repeat("{}\n", (room-10)/3)
	path := filepath.Join(t.TempDir(), "orders.jsonl")
	if err := os.WriteFile(path, []byte(earlier+`{"torn":"`+strings.Repeat("x", 100_000)), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := openLines(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	batch := []*headway.Record{{Offset: 7, Value: []byte("v")}}

	var usual syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: usual.Max}); err != nil {
		t.Fatal(err)
	}
	whileFull := write(file, batch)
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual); err != nil {
		t.Fatal(err)
	}
	if whileFull == nil || failure.Classify(whileFull).Kind != failure.Unavailable {
		t.Errorf("a write past the limit gave %v, want an Unavailable error", whileFull)
	}

	if err := write(file, batch); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	added := strings.TrimPrefix(string(text), earlier)
	if err != nil || added != `{"partition":0,"offset":7,"key":null,"value":"dg=="}`+"\n" {
		t.Errorf("the file gained %.200q: %v", added, err)
	}
}
