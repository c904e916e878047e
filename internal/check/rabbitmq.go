package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/observe/rabbitmq"
	"github.com/headway/headway/internal/monitor/report"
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
		if vhosts[queue.Vhost] = true; queue.Problem != nil {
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

// QueueConsumer checks that one can log in at a valid AMQP URL, that a queue exists, and that start finds no fault with it.
func QueueConsumer(ctx context.Context, url, queue string, start func(context.Context) error) []Result {
	const patience = 10 * time.Second
	uri, _ := amqp.ParseURI(url)
	broker := names.Escape(fmt.Sprintf("virtual host %s of %s:%d as %s", uri.Vhost, uri.Host, uri.Port, uri.Username))
	connection, err := amqp.DialConfig(url, amqp.Config{Dial: amqp.DefaultDial(patience)})
	if err != nil {
		return []Result{failure(Connection, report.Problem{
			Message: "cannot connect to " + broker + ": " + names.Escape(err.Error()),
			Fix:     "Check the address, the password and the virtual host in the amqp URL.",
		})}
	}
	hangUp := func() { _ = connection.CloseDeadline(time.Now().Add(time.Second)) }
	defer hangUp()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, hangUp)()

	results := []Result{works(Connection, "Connected to "+broker+".")}
	channel, err := connection.Channel()
	if err == nil {
		_, err = channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	}
	if refusal, found := errors.AsType[*amqp.Error](err); found && refusal.Code == amqp.AccessRefused {
		return append(results, failure(Permission, report.Problem{
			Message: names.Escape(fmt.Sprintf("may not look at queue %s: %v", queue, err)),
			Fix:     "Give the user read on the queue. RabbitMQ 4.2.6 and 4.3.0 also want configure on it.",
		}))
	}
	if err != nil {
		return append(results, failure(Configuration, report.Problem{
			Message: names.Escape(fmt.Sprintf("cannot find queue %s: %v", queue, err)),
			Fix:     "Correct the name, or declare the queue: Headway does not.",
		}))
	}
	if err := start(ctx); err != nil {
		return append(results, failure(Configuration, report.Problem{Message: err.Error()}))
	}
	return append(results, works(Configuration, "Queue "+names.Escape(queue)+" can be consumed."), Result{
		Subject: Permission, Status: Unknown, Message: "Write on the dead-letter exchange cannot be tried without using it.",
		Fix: "To see what the user has:", Command: Command{"rabbitmqctl list_user_permissions", names.ShellQuote(uri.Username)},
	})
}
