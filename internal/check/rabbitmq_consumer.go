package check

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway/internal/consume/rabbitfeed"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/setting"
)

// QueueConsumer checks that one can log in at an AMQP URL, that a queue exists, and that start finds no fault with it.
func QueueConsumer(ctx context.Context, url, queue string, start func(context.Context) error) []Result {
	const timeout = 20 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	broker, err := rabbitfeed.NewBroker(url, nil, setting.Relay)
	if err != nil {
		return setUpFailure(err)
	}
	uri, _ := amqp.ParseURI(url) // NewBroker has accepted it.
	where := names.Escape(fmt.Sprintf("virtual host %s of %s:%d as %s", uri.Vhost, uri.Host, uri.Port, uri.Username))

	var queueErr error
	err = broker.WithConnection(ctx, "headway: checking "+queue, func(connection *amqp.Connection) {
		queueErr = findQueue(connection, queue)
	})
	if err != nil {
		return []Result{failure(Connection, report.Problem{Message: "cannot connect to " + where + ": " + names.Escape(err.Error())})}
	}
	results := []Result{works(Connection, "Connected to "+where+".")}
	if queueErr != nil {
		return append(results, queueFailure(queue, queueErr))
	}
	if err := start(ctx); err != nil {
		return append(results, failure(Configuration, report.Problem{Message: err.Error()}))
	}
	return append(results, works(Configuration, "Queue "+names.Escape(queue)+" can be consumed."), Result{
		Subject: Permission, Status: Unknown, Message: "Write on the dead-letter exchange cannot be tried without using it.",
		Fix: "To see what the user has:", Command: Command{"rabbitmqctl list_user_permissions", names.ShellQuote(uri.Username)},
	})
}

func findQueue(connection *amqp.Connection, queue string) error {
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	_, err = channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	return err
}

func queueFailure(queue string, err error) Result {
	if refusal, found := errors.AsType[*amqp.Error](err); found && refusal.Code == amqp.AccessRefused {
		return failure(Permission, report.Problem{
			Message: names.Escape(fmt.Sprintf("may not look at queue %s: %v", queue, err)),
			Fix:     "Give the user read on the queue. RabbitMQ 4.2.6 and 4.3.0 also want configure on it.",
		})
	}
	return failure(Configuration, report.Problem{
		Message: names.Escape(fmt.Sprintf("cannot find queue %s: %v", queue, err)),
		Fix:     "Correct the name, or declare the queue: Headway does not.",
	})
}
