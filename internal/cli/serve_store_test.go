package cli

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func (r *running) backlogs() (backlogs string) {
	r.t.Helper()
	var past struct{ Points []struct{ Backlog *int } }
	_, body := r.get("/api/v1/history?group=billing")
	_ = json.Unmarshal([]byte(body), &past) // A refusal has no points.
	for _, p := range past.Points {
		if p.Backlog != nil && !strings.HasSuffix(backlogs, " "+strconv.Itoa(*p.Backlog)) {
			backlogs += " " + strconv.Itoa(*p.Backlog)
		}
	}
	return backlogs
}

func TestServeKeepsThePastOfEachClusterThatAnAddressLeadsTo(t *testing.T) {
	t.Parallel()
	first := newCluster(t, kfake.ClusterID("first"))
	first.commit(t, "billing", "orders", 40)
	file := save(t, "headway.yaml", "interval: 100ms\nstore: past.db\nretention: 7d")
	run := func(name, address string, test func(*running)) {
		t.Run(name, func(t *testing.T) { test(leaveRunning(t, "serve", "-b", address, "--config", file)) })
	}
	run("at first", first.address, func(r *running) {
		r.await("a round", func() bool { return r.backlogs() == " 60" })
		r.awaitBody("/metrics", "headway_store_healthy 1")
	})
	if _, err := os.Stat(filepath.Join(filepath.Dir(file), "past.db")); err != nil {
		t.Errorf("the store is not beside the file that names it: %v", err)
	}

	first.commit(t, "billing", "orders", 50)
	_, port, _ := net.SplitHostPort(first.address)
	run("under another address", "localhost:"+port, func(r *running) {
		r.await("both runs", func() bool { return r.backlogs() == " 60 50" })
		first.Close()
		number, _ := strconv.Atoi(port)
		newCluster(r.t, kfake.ClusterID("second"), kfake.Ports(number)).commit(r.t, "billing", "orders", 99)
		r.await("only the second cluster's past", func() bool { return r.backlogs() == " 1" })
		mentions(r.t, r.log(), "leads to another cluster")
	})
}

func TestServeMeasuresWithoutItsStore(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.commit(t, "billing", "orders", 40)
	r := leaveRunning(t, "serve", "-b", c.address, "--store", save(t, "notes.txt", "mine"))
	r.await("a round", func() bool { return r.backlogs() == " 60" })
	r.awaitBody("/metrics", "headway_store_healthy 0")
	mentions(t, r.log(), "notes.txt: it is not a store")

	r = leaveRunning(t, "serve", "-b", c.address, "--config", save(t, "headway.yaml", "store: memory"))
	r.awaitBody("/metrics", "headway_store_healthy 1")
}

func TestServeRefusesAnAmbiguousDatabaseURLAndKeepsItsPassword(t *testing.T) {
	t.Parallel()
	const url = "postgres://app:p@hunter2@127.0.0.1:1/headway"
	for _, args := range [][]string{{"--store", url}, {"--config", save(t, "headway.yaml", "store: %s", url)}} {
		out := headway(t, append([]string{"serve", "-b", "127.0.0.1:1", "--listen", "0"}, args...)...).exits(t, exitUsage)
		if mentions(t, out.stderr, "percent-encode"); strings.Contains(out.stderr, "hunter2") {
			t.Errorf("it printed %s", out.stderr)
		}
	}
}

func TestCheckTriesADatabase(t *testing.T) {
	t.Parallel()
	out := headway(t, "check", "-b", newCluster(t).address, "--store", "postgres://app:hunter2@127.0.0.1:1/lag").exits(t, exitCouldNotTell)
	if mentions(t, out.stdout, "postgres://127.0.0.1:1/lag", "Not ready"); strings.Contains(out.stdout+out.stderr, "hunter2") {
		t.Errorf("it printed %s", out.stdout)
	}
}
