package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/mcpserver"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/session"
	"github.com/headway/headway/internal/target"
)

// Lag is the lag command's one look.
func (m *mcpCommand) Lag(ctx context.Context, groups mcpserver.Choice) (mcpserver.Look, error) {
	t, err := m.target.Narrow(groups.Named, groups.Match)
	if err != nil {
		return mcpserver.Look{}, err
	}
	return firstLook(ctx, t, false, func(_ *session.Session, r *report.Report) mcpserver.Look {
		return mcpserver.Look{Report: r, Notes: []string{"One look shows how late a group is, but seldom why: ask explain."}}
	})
}

// firstLook takes a round, and leaves it to conclude unless it is a server's.
func firstLook(
	ctx context.Context, t *target.Target, withPast bool, conclude func(*session.Session, *report.Report) mcpserver.Look,
) (mcpserver.Look, error) {
	rounds, err := session.Open(t, withPast)
	if err != nil {
		return mcpserver.Look{}, err
	}
	defer rounds.Close()
	switch r := rounds.Round(ctx); {
	case r == nil:
		return mcpserver.Look{}, errInterrupted
	case t.Server != nil:
		return serversLook(t, r), nil
	default:
		return conclude(rounds, r), nil
	}
}

// Explain judges as the explain command does, with the end of ctx for its Ctrl-C.
func (m *mcpCommand) Explain(ctx context.Context, groups mcpserver.Choice, at string) (mcpserver.Look, error) {
	t, err := m.target.Narrow(groups.Named, groups.Match)
	if err == nil && at != "" && at != "now" {
		err = aimAt(t, at)
	}
	if err != nil {
		return mcpserver.Look{}, err
	}
	return firstLook(ctx, t, true, func(rounds *session.Session, r *report.Report) mcpserver.Look {
		switch {
		case !t.Clusters[0].At.IsZero():
			return mcpserver.Look{Report: r, Notes: []string{"All of this, the advice too, is as it was at observed_at."}}
		case !worthWatching(r):
			return mcpserver.Look{Report: r}
		default:
			return m.watch(ctx, t, rounds, r)
		}
	})
}

func aimAt(t *target.Target, typed string) error {
	var e explainCommand
	if err := e.setAt(typed); err != nil {
		return fmt.Errorf("at: %w", err)
	}
	if t.Server != nil {
		stamp := func(at time.Time) string { return at.UTC().Format(time.RFC3339) }
		return fmt.Errorf("at reads the brokers' commit log, but headway mcp asks a server, which keeps incidents instead: "+
			"call incidents with since %s and until %s", stamp(e.at.Add(-time.Minute)), stamp(e.at))
	}
	for i := range t.Clusters {
		t.Clusters[i].At = e.at
	}
	return nil
}

func (m *mcpCommand) watch(ctx context.Context, t *target.Target, rounds *session.Session, first *report.Report) mcpserver.Look {
	look := mcpserver.Look{Report: first}
	w := m.newWatcher(t)
	w.log = func(string) {} // Nobody is at a terminal.
	if !w.skipWatch(first) {
		if lack := first.NoCommitLog; lack != nil {
			look.Notes = append(look.Notes, strings.TrimSpace("The past was not read: "+lack.Message+". "+lack.Fix))
		}
		look.Report = w.watch(ctx, rounds, first)
	}
	if !w.finished {
		watched := look.Report.ObservedAt.Sub(first.ObservedAt).Round(time.Second)
		look.Notes = append(look.Notes, "Time ran out after a watch of "+human.Duration(watched)+". This is the verdict so far.")
	}
	if waiting := undecided(labelled(t, look.Report)); len(waiting) > 0 {
		look.Notes = append(look.Notes, "Cannot tell yet about "+titles(waiting)+
			". A longer look may settle it: run the command headway explain "+w.longerLook(waiting)+".")
	}
	return look
}

func serversLook(t *target.Target, r *report.Report) mcpserver.Look {
	for i := range r.SharedCauses { // The server joins all its groups, also those that the flags hide.
		c := &r.SharedCauses[i]
		c.Groups = slices.DeleteFunc(c.Groups, func(name string) bool { return !t.Wants(name) })
	}
	look := mcpserver.Look{Report: r, Notes: []string{"This is what the server at " + t.Server.String() + " last measured."}}
	if slices.ContainsFunc(r.Groups, func(g report.Group) bool { return g.WarmingUp || g.Undecided }) {
		look.Notes = append(look.Notes, "Where warming_up or undecided is true, a cause may not show yet. Ask again in a minute.")
	}
	return look
}
