package rabbitfeed

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway/internal/names"
)

// A crashLog keeps the suspects through a crash. Each version is one message, in a queue
// that holds only the latest. It is safe for concurrent use.
type crashLog struct {
	outbox *outbox
	queue  string

	mu       sync.Mutex
	suspects map[string]suspect
	// running holds the suspects whose calls are this process's.
	running map[string]bool
	version int

	// storing is held during a write, which serves all who were waiting for it.
	storing sync.Mutex
	stored  int
	failed  bool
}

func loadCrashLog(ctx context.Context, o *outbox) (*crashLog, error) {
	c := &crashLog{
		outbox: o, queue: names.OwnQueue(names.CrashesPrefix, o.Queue),
		suspects: map[string]suspect{}, running: map[string]bool{},
	}
	latest := make(chan []byte, 1)
	err := o.write(ctx, func(p *publisher) error {
		arguments := amqp.Table{"x-queue-type": "classic", "x-max-length": int32(1), "x-overflow": "drop-head"}
		if _, err := p.channel.QueueDeclare(c.queue, true, false, false, false, arguments); err != nil {
			return err
		}
		version, found, err := p.channel.Get(c.queue, false)
		if !found {
			return err
		}
		latest <- version.Body
		return version.Reject(true)
	})
	c.failed = err != nil
	if err != nil || len(latest) == 0 {
		return c, err
	}
	var stored map[string]suspect
	if json.Unmarshal(<-latest, &stored) == nil { // Anything else is not ours, and is overwritten.
		maps.Copy(c.suspects, stored)
	}
	return c, nil
}

func (c *crashLog) suspect(id string) suspect {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.suspects[id]
}

func (c *crashLog) begin(ctx context.Context, ids []string, succeeded bool) {
	c.mu.Lock()
	for _, id := range ids {
		c.suspects[id] = c.suspects[id].called(succeeded)
		c.running[id] = true
	}
	c.version++
	version := c.version
	c.mu.Unlock()
	c.store(ctx, version)
}

// lasted is for calls that began without proof, and have not ended the process at once.
func (c *crashLog) lasted(ctx context.Context, ids []string) {
	c.mu.Lock()
	for _, id := range ids {
		if s := c.suspects[id]; c.running[id] && s != s.lasted() {
			c.suspects[id] = s.lasted()
			c.version++
		}
	}
	version := c.version
	c.mu.Unlock()
	c.store(ctx, version)
}

func (c *crashLog) end(ctx context.Context, ids []string) {
	c.mu.Lock()
	for _, id := range ids {
		delete(c.suspects, id)
		delete(c.running, id)
	}
	c.version++
	version := c.version
	c.mu.Unlock()
	c.store(ctx, version)
}

// endAll is for a stop, which may leave calls running and is no crash.
func (c *crashLog) endAll(ctx context.Context) {
	c.mu.Lock()
	ids := slices.Collect(maps.Keys(c.running))
	version := c.version
	c.mu.Unlock()
	if len(ids) > 0 {
		c.end(ctx, ids)
	} else {
		c.store(ctx, version)
	}
}

// store gives up for good at a failure, such as an alarm: handling messages matters more.
func (c *crashLog) store(ctx context.Context, version int) {
	c.storing.Lock()
	defer c.storing.Unlock()
	if c.failed || c.stored >= version {
		return
	}
	c.mu.Lock()
	c.stored = c.version
	body, err := json.Marshal(c.suspects)
	c.mu.Unlock()
	if err == nil {
		err = c.outbox.write(ctx, func(p *publisher) error {
			_, err := p.publish("", c.queue, outgoing{Publishing: amqp.Publishing{Body: body}})
			return err
		})
	}
	c.failed = err != nil
}
