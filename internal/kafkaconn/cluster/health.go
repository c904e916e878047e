package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/headway/headway/internal/kafkaconn"
)

var (
	errNoBrokers  = errors.New("it lists no brokers")
	errController = errors.New("it serves no metadata, so it is a KRaft controller and not a broker")
)

// checkHealth checks the connections that are due, all at once, and returns the first
// answer. It waits for the healthy ones until grace after that answer, and for those
// known to fail only for recoveryWait. Late checks finish in the background.
func (c *Client) checkHealth(ctx context.Context, conns []*Conn, grace time.Duration) *kmsg.MetadataResponse {
	type reply struct {
		metadata *kmsg.MetadataResponse
		healthy  bool
	}
	replies := make(chan reply, len(conns))
	pending := map[bool]int{} // By whether the connection is healthy.
	for _, conn := range conns {
		if due, healthy := conn.beginCheck(); due {
			pending[healthy]++
			c.healthChecks.Go(func() { replies <- reply{conn.checkHealth(c.client.Context(), healthy), healthy} })
		}
		defer conn.giveUpWaiting()
	}

	var first *kmsg.MetadataResponse
	var graceOver <-chan time.Time
	recoveryOver := time.After(recoveryWait)
	for pending[true] > 0 || pending[false] > 0 {
		select {
		case r := <-replies:
			pending[r.healthy]--
			if first == nil && r.metadata != nil {
				first = r.metadata
				graceOver = time.After(grace)
			}
		case <-recoveryOver:
			pending[false] = 0
		case <-graceOver:
			return first
		case <-ctx.Done():
			return first
		}
	}
	return first
}

// beginCheck reports whether a health check is due, and whether the connection is
// believed to work. If one is due, the caller must run checkHealth.
func (conn *Conn) beginCheck() (due, healthy bool) {
	conn.mu.Lock()
	defer conn.mu.Unlock()
	if conn.checking || time.Now().Before(conn.health.retryAt) {
		return false, false
	}
	conn.checking = true
	return true, conn.health.err == nil
}

// checkHealth asks for the list of brokers, the cheapest request that needs a
// login, and records the outcome. It returns nil on failure.
func (conn *Conn) checkHealth(ctx context.Context, healthy bool) *kmsg.MetadataResponse {
	response, err := conn.send(ctx, MetadataRequest([]string{}), healthy)
	metadata, _ := response.(*kmsg.MetadataResponse)
	if err == nil && len(metadata.Brokers) == 0 {
		err = errNoBrokers
	}
	if Unsupported(err) || kafkaconn.LoginWanted(err) && conn.lacksMetadata(ctx) {
		err = errController
	}
	err = conn.logins.addOfferedMechanisms(ctx, conn.address, err)

	conn.mu.Lock()
	defer conn.mu.Unlock()
	conn.checking = false
	if err != nil {
		conn.health.fail(err, 0)
		return nil
	}
	conn.health = health{}
	return metadata
}

// lacksMetadata tells a controller from a listener that wants a login. Both
// hang up on a Metadata request, and both answer ApiVersions.
func (conn *Conn) lacksMetadata(ctx context.Context) bool {
	request := kmsg.NewPtrApiVersionsRequest()
	response, _ := conn.send(ctx, UpTo(request, 0), false)
	versions, ok := response.(*kmsg.ApiVersionsResponse)
	return ok && len(versions.ApiKeys) > 0 && !kversion.FromApiVersionsResponse(versions).HasKey(kmsg.Metadata.Int16())
}

// giveUpWaiting takes the connection out of use until its pending health check ends.
func (conn *Conn) giveUpWaiting() {
	conn.mu.Lock()
	defer conn.mu.Unlock()
	if conn.checking && conn.health.err == nil {
		conn.health.err = conn.logins.explain(errTimeout)
	}
}
