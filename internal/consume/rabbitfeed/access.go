package rabbitfeed

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/setting"
)

// LongestName is the most that the protocol carries.
const LongestName = names.LongestQueue

// A rescueTarget is where messages at risk are moved to.
type rescueTarget int

const (
	nowhere rescueTarget = iota
	rescueQueue
	// ownTail is the end of the queue itself. It needs fewer permissions, and keeps no order.
	ownTail
)

// A survey is what was found of the queue, and of what the user may do.
type survey struct {
	quorum       bool
	rescueTarget rescueTarget
	// drains says that there may be a rescue queue to read, even if nothing more is moved to it.
	drains bool
}

// Check tries what Run tries at its start, and takes no message.
func (f *Feed) Check(ctx context.Context, ordered bool) error {
	link, err := f.Broker.dial(ctx, "headway: checking "+f.Queue)
	if err != nil {
		return err
	}
	defer link.close()
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, link.cut)()
	if _, err := f.survey(ctx, link, ordered, survey{}); err != nil {
		return f.explain(err)
	}
	return nil
}

// survey refuses a queue from which messages could be lost. It tries the permissions
// only until they have been found, since each try leaves an error in the broker's log.
func (f *Feed) survey(ctx context.Context, link *link, ordered bool, before survey) (survey, error) {
	found, err := f.surveyQueue(ctx, link, ordered, before)
	found.drains = found.rescueTarget == rescueQueue
	if err == nil && !found.drains {
		found.drains, err = f.findLeftOver(link)
	}
	return found, err
}

// findLeftOver reports whether an earlier consumer, with other settings or permissions, has left a rescue queue that we may read.
func (f *Feed) findLeftOver(link *link) (bool, error) {
	name := names.OwnQueue(names.RescuePrefix, f.Queue)
	queue, err := link.lookAt(name)
	switch {
	case noSuchQueue(err), answered(err, amqp.AccessRefused):
		return false, nil
	case !answered(link.consumeAsStream(name), amqp.AccessRefused):
		return true, nil
	case queue.Messages > 0:
		return false, refusal{fmt.Errorf("%q holds the oldest messages of queue %q, and user %q may not read it: grant it read permission",
			name, f.Queue, f.Broker.uri.Username)}
	default:
		return false, nil
	}
}

func (f *Feed) surveyQueue(ctx context.Context, link *link, ordered bool, before survey) (survey, error) {
	err := link.consumeAsStream(f.Queue)
	answer, _ := errors.AsType[*amqp.Error](err)
	switch {
	case err == nil:
		return survey{}, refusal{f.Reader.Errorf("%q is a stream, which keeps no position for this consumer, "+
			"so a restart would skip messages: give %s a classic or quorum queue", f.Queue, setting.Queue)}
	case !answered(err, amqp.PreconditionFailed):
		return survey{}, err
	// A long name pushes the type out of the answer. The queue is then treated as one that counts.
	case strings.HasSuffix(answer.Reason, "rabbit_classic_queue"):
		return survey{}, nil
	case f.NoRescue:
		return survey{quorum: true}, nil
	case before.rescueTarget != nowhere:
		return before, nil
	}
	found := survey{quorum: true}
	found.rescueTarget, err = f.findRescueTarget(ctx, link, ordered)
	if err == nil && found.rescueTarget == nowhere && link.hasDefaultLimit() {
		err = refusal{f.lacksPermission()}
	}
	return found, err
}

// consumeAsStream is the one way in which AMQP shows a queue's type: any other queue refuses, and names its own.
func (l *link) consumeAsStream(queue string) error {
	return l.onSpareChannel(func(channel *amqp.Channel) error {
		if err := channel.Qos(1, 0, false); err != nil {
			return err
		}
		_, err := channel.Consume(queue, "", false, false, false, false, amqp.Table{"x-stream-offset": "next"})
		return err
	})
}

func (l *link) hasDefaultLimit() bool {
	version, _ := l.Properties["version"].(string)
	major, _, _ := strings.Cut(version, ".")
	number, err := strconv.Atoi(major)
	return err != nil || number >= 4
}

func (f *Feed) findRescueTarget(ctx context.Context, link *link, ordered bool) (rescueTarget, error) {
	writes, err := f.mayWrite(ctx)
	if err != nil || !writes {
		return nowhere, err
	}
	// The broker checks the permission first, and then finds fault with these requests, so they change nothing.
	name := names.OwnQueue(names.RescuePrefix, f.Queue)
	declaring := link.onSpareChannel(func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(name, true, false, false, false, amqp.Table{"x-max-length": int32(-1)})
		return err
	})
	reading := link.consumeAsStream(name)
	switch {
	case link.IsClosed():
		return nowhere, amqp.ErrClosed
	case !answered(declaring, amqp.AccessRefused) && !answered(reading, amqp.AccessRefused):
		return rescueQueue, nil
	case ordered:
		return nowhere, nil
	default:
		return ownTail, nil
	}
}

// mayWrite publishes to no queue. Under an alarm no answer may come, and a consumer is what clears one, so it goes on.
func (f *Feed) mayWrite(ctx context.Context) (bool, error) {
	link, err := f.Broker.dial(ctx, "headway: checking "+f.Queue)
	if err != nil {
		return false, err
	}
	defer link.close()
	defer time.AfterFunc(closeTimeout, link.cut).Stop()
	p, err := openPublisher(link)
	if err != nil {
		return false, err
	}
	return !answered(p.ping(), amqp.AccessRefused), nil
}

func (f *Feed) lacksPermission() error {
	uri, queue := f.Broker.uri, regexp.QuoteMeta(f.Queue)
	vhost, writable := names.ShellQuote(uri.Vhost), `amq\.default`
	if f.DeadLetterExchange != "" {
		writable += "|" + regexp.QuoteMeta(f.DeadLetterExchange)
	}
	grant := strings.Join([]string{
		"rabbitmqctl set_permissions -p", vhost, names.ShellQuote(uri.Username),
		`'^headway\.'`, names.ShellQuote("^(" + writable + ")$"), names.ShellQuote(`^headway\.|^` + queue + "$"),
	}, " ")
	return f.Reader.Errorf("quorum queue %q drops a message that has gone back 20 times, as each restart in an outage makes it, "+
		"and user %q may not move such messages to safety: run `%s`, adding any other permissions that the user has; "+
		"or, if its limit is off (x-delivery-limit -1, which AMQP cannot show), set %s", f.Queue, uri.Username, grant, setting.NoRescue)
}

// noSuchQueue reads the reason, since the code is the same for a queue whose node is down.
func noSuchQueue(err error) bool {
	return answered(err, amqp.NotFound) && strings.Contains(err.Error(), "no queue")
}

func (f *Feed) explain(err error) error {
	uri := f.Broker.uri
	switch {
	case isRefusal(err):
		return err
	case noSuchQueue(err):
		return refusal{f.Reader.Errorf("queue %q does not exist in vhost %q at %v: declare it, or correct %s",
			f.Queue, uri.Vhost, f.Broker, setting.Queue)}
	// The code is the same for a queue that has an exclusive consumer.
	case answered(err, amqp.AccessRefused) && !strings.Contains(err.Error(), "in exclusive use"):
		return refusal{fmt.Errorf("user %q may not consume queue %q; grant it read permission: %w", uri.Username, f.Queue, err)}
	default:
		return fmt.Errorf("cannot subscribe at %v: %w", f.Broker, err)
	}
}
