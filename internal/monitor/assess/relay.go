package assess

import (
	"fmt"
	"time"

	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/setting"
	"github.com/headway/headway/internal/vitals"
)

// What a program's author and a relay's operator know by different words, beside the settings.
var (
	theHandler        = setting.Name{Library: "the handler", Relay: "the service"}
	giveUpAfter       = setting.Name{Library: "DeadLetters.GiveUpAfter", Relay: setting.GiveUpAfter.Relay}
	theLog            = setting.Name{Library: "The consumer's log", Relay: "The relay's log"}
	returnPermanent   = setting.Name{Library: "return headway.Permanent", Relay: "answer 422"}
	returnUnavailable = setting.Name{Library: "return headway.Unavailable", Relay: "answer 503"}
)

func isRelayed(p *partition) bool { return p.vitals != nil && p.vitals.Relay.Known() }

// findReader says whom the findings are written for: those who run relays, if any member is one.
func (g *group) findReader() setting.Reader {
	if g.any(isRelayed) {
		return setting.Relay
	}
	return setting.Library
}

// noteRelays says where the calls of the slowest relay spend their time.
func (g *group) noteRelays() {
	var t vitals.Relay
	var whole time.Duration
	for _, p := range lists.Filter(g.partitions, isRelayed) {
		if own, _ := p.vitals.Relay.Get(); own.ServiceTime+own.TransitTime > whole {
			t = own
			whole = own.ServiceTime + own.TransitTime
		}
	}
	if whole == 0 {
		return
	}
	message := fmt.Sprintf("A call takes %s: %s in the service, by its Server-Timing, and %s in transit",
		callTime(whole), callTime(t.ServiceTime), callTime(t.TransitTime))
	if t.TransitTime > max(t.ServiceTime, notableTransit) {
		message += ". Look for a slow network or proxy, or a queue before the handler, as at a busy event loop"
	}
	g.out.Notes = append(g.out.Notes, report.Note{Code: report.ServiceTime, Message: message})
}
