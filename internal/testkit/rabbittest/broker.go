// Package rabbittest gives tests real RabbitMQ nodes.
package rabbittest

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway/internal/testkit/rabbitnode"
)

// Broker is a node whose methods fail the test. It emits statistics every 500 ms.
type Broker struct{ *rabbitnode.Node }

var (
	installs = sync.OnceValues(func() ([]rabbitnode.Install, error) { return rabbitnode.Installs(context.Background()) })
	// shared holds a function for each install, that starts its node once. The nodes end with the process.
	shared sync.Map
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Each runs a test, in parallel, on a node of each version. Other tests use the
// same nodes, so keep to a [Broker.Vhost].
func Each(t *testing.T, test func(*testing.T, *Broker)) {
	t.Helper()
	all, err := installs()
	check(t, err)
	for _, install := range all {
		t.Run(install.Name, func(t *testing.T) {
			t.Parallel()
			test(t, sharedOf(t, install))
		})
	}
}

// Newest returns the node of the newest version that [Each] uses.
func Newest(t testing.TB) *Broker {
	t.Helper()
	all, err := installs()
	check(t, err)
	return sharedOf(t, all[len(all)-1])
}

func sharedOf(t testing.TB, install rabbitnode.Install) *Broker {
	t.Helper()
	stored, _ := shared.LoadOrStore(install, sync.OnceValues(func() (*rabbitnode.Node, error) {
		return rabbitnode.Start(context.Background(), install)
	}))
	start, _ := stored.(func() (*rabbitnode.Node, error))
	node, err := start()
	check(t, err)
	return &Broker{node}
}

// Start returns a node of the test's own, of the newest version, with some more lines for its rabbitmq.conf.
func Start(t testing.TB, settings ...string) *Broker {
	t.Helper()
	all, err := installs()
	check(t, err)
	node, err := rabbitnode.Start(t.Context(), all[len(all)-1], settings...)
	check(t, err)
	t.Cleanup(node.Close)
	return &Broker{node}
}

// Vhost returns a new virtual host, which is deleted when the test ends.
func (b *Broker) Vhost(t testing.TB) string {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:8])
	// On a busy machine this can outlast the minute after which the API hangs up. Asking twice does no harm.
	if _, err := b.Request(context.Background(), http.MethodPut, "vhosts/"+name, struct{}{}); err != nil {
		b.API(t, http.MethodPut, "vhosts/"+name, struct{}{})
	}
	b.API(t, http.MethodPut, "permissions/"+name+"/"+b.User, map[string]string{"configure": ".*", "write": ".*", "read": ".*"})
	t.Cleanup(func() { _, _ = b.Request(context.Background(), http.MethodDelete, "vhosts/"+name, nil) }) // The node may be down.
	return name
}

// Restricted adds a user with some permissions in a virtual host, and returns its name and URL.
func (b *Broker) Restricted(t testing.TB, vhost, configure, write, read string) (user, address string) {
	t.Helper()
	user = "user-" + strings.ToLower(rand.Text()[:8])
	b.API(t, http.MethodPut, "users/"+user, map[string]string{"password": b.Password, "tags": ""})
	b.API(t, http.MethodPut, "permissions/"+vhost+"/"+user, map[string]string{"configure": configure, "write": write, "read": read})
	return user, strings.Replace(b.AMQP(vhost), b.User, user, 1)
}

// Channel returns one on a connection of its own, which is closed when the test ends.
func (b *Broker) Channel(t testing.TB, vhost string) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(b.AMQP(vhost))
	check(t, err)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }) // Under an alarm, no answer comes.
	channel, err := conn.Channel()
	check(t, err)
	return channel
}

// API calls the management API, at a path after /api/.
func (b *Broker) API(t testing.TB, method, path string, body any) []byte {
	t.Helper()
	answer, err := b.Request(context.Background(), method, path, body)
	check(t, err)
	return answer
}

// Ctl runs rabbitmqctl.
func (b *Broker) Ctl(t testing.TB, args ...string) string {
	t.Helper()
	out, err := b.Control(context.Background(), args...)
	check(t, err)
	return out
}

// Kill ends a node from [Start] with no chance to clean up.
func (b *Broker) Kill(testing.TB) { b.Halt(true) }

// Restart stops a node from [Start], unless it was killed, and starts it again on its data.
func (b *Broker) Restart(t testing.TB) {
	t.Helper()
	b.Halt(false)
	check(t, b.Launch(t.Context()))
}
