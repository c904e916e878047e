package rabbitmq

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
)

const mostNamedVhosts = 20

// findHidden says why the listing may lack queues. The broker leaves out those of virtual hosts
// to which the user has no access, but counts them, and names the hosts, to a user with the monitoring tag.
func (o *Observer) findHidden(ctx context.Context, l *listing, total int) *report.Problem {
	if o.untagged {
		return new(problem(report.Denied,
			"user "+o.config.Address.User+" lacks the monitoring tag, so there may be virtual hosts whose queues are hidden from it",
			"Give the user the monitoring tag: rabbitmqctl set_user_tags USER monitoring. Or name the queues to watch."))
	}
	// Queues that come and go can make the counts agree by chance, so a finding ends only when the hosts were asked for.
	if total <= l.total && !o.hadHidden {
		return nil
	}
	var vhosts []struct {
		Name     string `json:"name"`
		Messages any    `json:"messages"`
	}
	// Every virtual host has exchanges, which the broker hides as it hides queues.
	var exchanges []struct {
		Vhost string `json:"vhost"`
	}
	failed := o.get(ctx, "vhosts", nil, &vhosts)
	if failed == nil {
		failed = o.get(ctx, "exchanges", withoutStatistics("vhost"), &exchanges)
	}
	if failed != nil {
		failed.Message = "the virtual hosts could not be read: " + failed.Message
		return &failed.Problem
	}
	visible := map[string]bool{}
	for _, exchange := range exchanges {
		visible[exchange.Vhost] = true
	}
	var hidden []string
	holdsQueues := total > l.total
	for _, vhost := range vhosts {
		if !visible[vhost.Name] && !l.vhosts[vhost.Name] {
			hidden = append(hidden, vhost.Name)
			holdsQueues = holdsQueues || count(vhost.Messages).Or(0) > 0
		}
	}
	o.hadHidden = holdsQueues && len(hidden) > 0
	if !o.hadHidden {
		return nil
	}
	slices.Sort(hidden)
	return new(o.hiddenProblem(hidden))
}

func (o *Observer) hiddenProblem(vhosts []string) report.Problem {
	which, user := "virtual host "+vhosts[0], o.config.Address.User
	if len(vhosts) > 1 {
		which = "virtual hosts " + strings.Join(vhosts[:min(len(vhosts), mostNamedVhosts)], ", ")
	}
	if more := len(vhosts) - mostNamedVhosts; more > 0 {
		which += fmt.Sprintf(" and %d more", more)
	}
	return problem(report.Denied, fmt.Sprintf("the queues of %s are hidden from user %s", which, user), names.Escape(fmt.Sprintf(
		"This shows a virtual host, and allows nothing in it: rabbitmqctl set_permissions -p %s %s '^$' '^$' '^$'",
		names.ShellQuote(vhosts[0]), names.ShellQuote(user))))
}
