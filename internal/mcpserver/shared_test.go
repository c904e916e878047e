package mcpserver

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/headway/headway/internal/monitor/report"
)

func TestAnAnswerHasTheSharedCausesOfItsGroups(t *testing.T) {
	r := &report.Report{
		Groups:       []report.Group{{Name: "a", SharedCause: "broker/2"}},
		SharedCauses: []report.SharedCause{{ID: "host/x"}, {ID: "broker/2", Summary: "It is down"}},
	}
	answer, err := answerOn(Look{Report: r}, Choice{}, r.Groups, lagFields...)
	got := gjson.Get(answer, "[shared_causes.#.summary,groups.0.shared_cause]").Raw
	if err != nil || got != `[["It is down"],"broker/2"]` {
		t.Errorf("got %s and %v", answer, err)
	}
}
