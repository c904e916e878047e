package api

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/silence"
	"github.com/headway/headway/internal/store"
)

type troubledStore struct {
	*store.Store
	problem string
}

func (s *troubledStore) Problem() string { return s.problem }

func keeping(t *testing.T, clusters ...string) (client, *troubledStore) {
	t.Helper()
	c, s := watch(t, clusters...), &troubledStore{Store: store.Open(store.Config{}, slog.New(slog.DiscardHandler))}
	t.Cleanup(s.Close)
	c.board.Store = s
	return c, s
}

// write asks as a permitted `curl -d` does, and checks the status and a phrase of the answer.
func (c client) write(method, query, body string, status int, phrase string) (receipt silence.Receipt) {
	c.Helper()
	permitted := silence.WithPermit(c.Context(), "ops", nil)
	request := httptest.NewRequestWithContext(permitted, method, silencesPath+query, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response := httptest.NewRecorder()
	Handler(c.board).ServeHTTP(response, request)
	var answer any
	if err := json.Unmarshal(response.Body.Bytes(), &answer); err != nil || response.Code != status ||
		!strings.Contains(fmt.Sprint(answer), phrase) {
		c.Fatalf("%.100s: %d %s, want %d and %q", query+body, response.Code, response.Body, status, phrase)
	}
	described := c.spec.Paths.Find(silencesPath).GetOperation(method).Responses.Status(status).Value
	if err := described.Content.Get("application/json").Schema.Value.VisitJSON(answer); err != nil {
		c.Errorf("%s breaks the description: %v", response.Body, err)
	}
	_ = json.Unmarshal(response.Body.Bytes(), &receipt) // A refusal has none.
	return receipt
}

func (c client) silence(fields string, status int, phrase string) silence.Receipt {
	c.Helper()
	return c.write(http.MethodPost, "", `{"duration": "90m", "comment": "moving", `+fields+"}", status, phrase)
}

func (c client) wantSilence(id string) {
	c.Helper()
	listed := c.get(silencesPath+"?group=billing", http.StatusOK)
	if g := c.groups("/api/v1/group?group=billing")[0]; g.Silence.ID != id || !strings.Contains(listed, id) ||
		(id == "") != (listed == "{\"silences\":[]}\n") {
		c.Fatalf("the group has %+v and the list is %s, want %q", g.Silence, listed, id)
	}
}

func TestASilenceLastsUntilItEndsOrIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, kept := keeping(t, "eu")
		c.publish("eu", "billing")
		c.wantSilence("")
		first := c.silence(`"group": "billing"`, http.StatusCreated, "author:ops")
		c.wantSilence(first.ID)
		if !first.EndsAt.Equal(time.Now().Add(90*time.Minute)) || first.Cluster != "eu" || first.Warnings != nil {
			t.Errorf("the answer is %+v", first)
		}
		c.write(http.MethodDelete, "?id="+first.ID, "", http.StatusOK, "moving")
		c.wantSilence("")
		c.write(http.MethodDelete, "?id="+first.ID, "", http.StatusNotFound, "may have ended")

		silence.Save(kept, &first.Silence) // As another copy does.
		time.Sleep(time.Second)
		c.wantSilence(first.ID)
		time.Sleep(89 * time.Minute) // The round is stale by now.
		c.wantSilence(first.ID)
		time.Sleep(time.Minute)
		c.wantSilence("")

		kept.problem = "the disk is full"
		c.silence(`"group": "billing"`, http.StatusCreated, "only in this process's memory, and a restart would lose it: the disk is full")
	})
}

func TestASilenceIsRefusedWithItsFix(t *testing.T) {
	c, kept := keeping(t, "eu")
	c.publish("eu", "billing")
	for fields, phrase := range map[string]string{
		`"duration": ""`: "needs a duration", `"duration": "2"`: "has no unit", `"duration": 2`: "duration must be a string",
		`"duration": "0s"`: "from 1s to 30d", `"duration": "31d"`: "alerts: none", `"duration": "-1h"`: "negative",
		`"comment": " \n"`: "needs a comment", `"comment": "\u001b[2J"`: "control character",
		`"comment": "` + strings.Repeat("é", 501) + `"`: "may have 500",
		`"author": "boss"`: `unknown field "author"`, `"group": null`: "name a group", `"vhost": ""} {`: "not one JSON object",
	} {
		c.silence(`"group": "billing", `+fields, http.StatusBadRequest, phrase)
	}
	c.write(http.MethodPost, "", "group=billing", http.StatusBadRequest, silenceExample)
	c.write(http.MethodPost, "?cluster=us", silenceExample, http.StatusBadRequest, "no query")
	c.write(http.MethodPost, "", strings.Repeat(" ", silence.LargestBody)+silenceExample, http.StatusRequestEntityTooLarge, "16 KiB")
	c.write(http.MethodDelete, "", "", http.StatusBadRequest, "?id=")
	c.silence(`"group": "biling"`, http.StatusNotFound, "did you mean billing?")
	c.silence(`"group": "billing", "cluster": "EU"`, http.StatusNotFound, "did you mean eu?")
	c.wantSilence("")

	for i := range silence.Most - 1 {
		silence.Save(kept, &silence.Silence{Silence: report.Silence{ID: fmt.Sprint(i), EndsAt: time.Now().Add(time.Hour)}})
	}
	c.silence(`"group": "billing", "duration": "30d", "comment": "`+strings.Repeat("é", 500)+`"`, http.StatusCreated, "")
	c.silence(`"group": "billing"`, http.StatusConflict, "1000 silences")
}

func TestASilenceFindsItsGroupAlsoUnseen(t *testing.T) {
	c, _ := keeping(t, "eu", "us", "down")
	c.publish("eu", "billing", "search")
	c.publish("us", "billing")
	c.silence(`"group": "billing"`, http.StatusBadRequest, `{"cluster": "eu"} or {"cluster": "us"}`)
	c.silence(`"group": "billing", "cluster": "us"`, http.StatusCreated, "cluster:us")
	c.silence(`"group": "search", "cluster": "us"`, http.StatusNotFound, `{"cluster": "eu"}`)
	c.silence(`"group": "serach"`, http.StatusBadRequest, `did you mean search? (to silence it unseen, add "cluster": "down")`)
	c.silence(`"group": "mail", "cluster": "down"`, http.StatusCreated, "was not seen")
	c.publish("down", "mail")
	for _, g := range c.groups("/api/v1/groups") {
		if g.Silenced() != (g.Cluster != "eu") || g.Status != report.OK {
			t.Errorf("%v is %s, with %+v", g.ID(), g.Status, g.Silence)
		}
	}

	c, _ = keeping(t, "down")
	c.silence(`"group": "mail"`, http.StatusCreated, "cluster:down")
}
