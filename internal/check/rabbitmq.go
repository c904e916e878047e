package check

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/observe/rabbitmq"
	"github.com/headway/headway/internal/names"
)

// Queues checks what lag, explain and serve need of RabbitMQ's management API.
func Queues(ctx context.Context, config rabbitmq.Config) []Result {
	observer := rabbitmq.New(config)
	defer observer.Close()
	snap := observer.Observe(ctx)
	if len(snap.Queues) == 0 && len(snap.Problems) > 0 && snap.AlarmsUnread {
		return failures(Connection, snap.Problems)
	}
	user := names.ShellQuote(config.Address.User)
	results := []Result{works(Connection, names.Escape(fmt.Sprintf("Connected to %s as %s.", config.Address.URL, config.Address.User)))}

	vhosts, problems := map[string]bool{}, snap.Problems
	for _, queue := range snap.Queues {
		vhosts[queue.Vhost] = true
		if queue.Problem != nil {
			problems = append(problems, *queue.Problem)
		}
	}
	switch {
	case observer.Untagged():
		results = append(results, Result{
			Subject: Permission, Status: Degraded, Message: "No monitoring tag. Without it, virtual hosts can be hidden unnoticed.",
			Fix: "To grant it, add any other tags that the user has to:", Command: Command{"rabbitmqctl set_user_tags", user, "monitoring"},
		})
	case len(problems) == 0:
		results = append(results, Result{Subject: Permission, Status: OK, Message: "The monitoring tag."})
	}
	if len(problems) > 0 {
		return append(results, failures(Measurement, problems)...)
	}
	measured := "Measured " + human.Plural(len(snap.Queues), "queue")
	if len(vhosts) > 0 {
		measured += " in " + some("virtual host", slices.Sorted(maps.Keys(vhosts)))
	}
	return append(results, works(Measurement, measured+"."))
}
