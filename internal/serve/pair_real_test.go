//go:build real

package serve_test

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/store"
	"github.com/headway/headway/internal/testkit/postgres"
)

func (p *pod) get(path string) string {
	p.t.Helper()
	request, _ := http.NewRequestWithContext(p.t.Context(), http.MethodGet, p.url+path, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func (p *pod) awaitPage(path, words string) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(p.get(path), words); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting for %q at %s", words, path)
		}
	}
}

func TestRealACopyFollowsOnlyItsOwnCluster(t *testing.T) {
	place, err := store.Locate(postgres.ForTest(t, "fsync=off").URL, os.Getenv)
	if err != nil {
		t.Fatal(err)
	}
	kept := store.Config{Place: place}
	leader := (&pod{t: t, clusterID: "one"}).start("kafka", kept)
	leader.await("the alert", &leader.announced, 1)

	stranger := (&pod{t: t, clusterID: "another"}).start("elsewhere", kept)
	stranger.await("an alert on a cluster that has the same name", &stranger.announced, 1)
	stranger.awaitPage("/", "give each cluster a name of its own")
	stranger.stop()

	twin := (&pod{t: t, clusterID: "one"}).start("second-address", kept)
	twin.await("a look at the cluster", &twin.looks, 1)
	for looks := int64(0); looks != twin.looks.Load(); { // It ends when the twin has stopped measuring.
		looks = twin.looks.Load()
		leader.await("the leader's rounds", &leader.looks, leader.looks.Load()+25)
	}
	twin.awaitPage("/metrics", "headway_store_healthy 1")
	twin.awaitPage("/api/v1/incidents", `"ended_at":null`)

	leader.stop()
	twin.awaitPage("/metrics", `headway_leader{cluster="default"} 1`)
	before := twin.announced.Load()
	twin.await("its own rounds", &twin.looks, twin.looks.Load()+50)
	if n := twin.announced.Load() - before; n > 0 {
		t.Errorf("%d announced again", n)
	}
}

func TestRealTheLeaderClosesWhatACopyAnnouncedAlone(t *testing.T) {
	t.Parallel()
	database := postgres.ForTest(t, "fsync=off")
	link := database.Link(t)
	at := func(url string) store.Config {
		place, err := store.Locate(url, os.Getenv)
		if err != nil {
			t.Fatal(err)
		}
		return store.Config{Place: place}
	}
	leader := (&pod{t: t, clusterID: "one", well: true}).start("kafka", at(database.URL))
	leader.awaitPage("/metrics", `headway_leader{cluster="default"} 1`)

	link.Hang()
	cutOff := (&pod{t: t, clusterID: "one"}).start("kafka", at(link.URL))
	cutOff.await("an alert that only it has", &cutOff.announced, 1)
	link.Resume()

	leader.await("the closing", &leader.announced, 1)
	leader.awaitPage("/api/v1/incidents", `"ended_at":"`)
	if n := leader.announced.Load(); n != 1 {
		t.Errorf("the leader told of %d changes, want only the closing", n)
	}
}
