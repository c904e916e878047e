package kafkatest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Anonymous is the principal of whoever connects to [Cluster.Addrs].
const Anonymous = "User:ANONYMOUS"

// A User can log in at [Cluster.SASLAddrs] with SCRAM-SHA-256 or SCRAM-SHA-512.
type User struct{ Name, Password string }

// Principal is the user's name in ACLs.
func (u User) Principal() string { return "User:" + u.Name }

// SASLAddrs returns each node's SASL_PLAINTEXT address. It needs [ACLs].
func (c *Cluster) SASLAddrs(t testing.TB) []string {
	t.Helper()
	var addrs []string
	for _, n := range c.own(t).Nodes {
		if n.SASLAddr == "" {
			t.Fatal("this needs a cluster started with kafkatest.ACLs")
		}
		addrs = append(addrs, n.SASLAddr)
	}
	return addrs
}

// ListenerAddr returns the first node's address for one of [kafkajvm.Config.Listeners].
func (c *Cluster) ListenerAddr(t testing.TB, name string) string {
	t.Helper()
	return c.own(t).Nodes[0].ListenerAddrs[name]
}

// User creates a user with no rights, and waits until every node accepts it.
func (c *Cluster) User(t testing.TB) User {
	t.Helper()
	user := User{Name: c.Name(t, "user"), Password: rand.Text()}
	c.SetPassword(t, user)
	return user
}

// SetPassword creates or changes a user, and waits until every node accepts it.
func (c *Cluster) SetPassword(t testing.TB, user User) {
	t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	admin := c.Admin(t)
	// Kafka refuses a request that names one user twice.
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{
			{User: user.Name, Password: user.Password, Mechanism: mechanism, Iterations: 4096},
		})
		if err := errors.Join(err, altered.Error()); err != nil {
			t.Fatalf("set the password of %s: %v", user.Name, err)
		}
	}
	login := kgo.SASL(scram.Auth{User: user.Name, Pass: user.Password}.AsSha512Mechanism())
	for _, addr := range c.SASLAddrs(t) {
		client, err := kgo.NewClient(kgo.SeedBrokers(addr), login)
		if err != nil {
			t.Fatalf("create a Kafka client: %v", err)
		}
		t.Cleanup(client.Close)
		Eventually(t, func() error { return client.Ping(ctx) })
	}
}

// Grant creates ACLs that allow or deny, and waits until every node enforces
// them. Names are literal unless the builder says otherwise:
//
//	c.Grant(t, kadm.NewACLs().Allow(kafkatest.Anonymous).Topics("*").Operations(kadm.OpDescribe))
func (c *Cluster) Grant(t testing.TB, acls *kadm.ACLBuilder) {
	t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	client := c.dial(t)
	defer client.Close()
	created, err := kadm.NewClient(client).CreateACLs(ctx, acls)
	if err != nil {
		t.Fatalf("create ACLs: %v", err)
	}
	for _, acl := range created {
		if acl.Err != nil {
			t.Fatalf("create ACL %+v: %v", acl, acl.Err)
		}
		c.awaitACL(ctx, t, client, true, &kmsg.DescribeACLsRequest{
			ResourceType: acl.Type, ResourceName: &acl.Name, ResourcePatternType: acl.Pattern,
			Principal: &acl.Principal, Host: &acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
}

// Revoke deletes the ACLs that a builder matches, and waits until no node has them.
func (c *Cluster) Revoke(t testing.TB, acls *kadm.ACLBuilder) {
	t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	client := c.dial(t)
	defer client.Close()
	results, err := kadm.NewClient(client).DeleteACLs(ctx, acls)
	if err != nil {
		t.Fatalf("delete ACLs: %v", err)
	}
	for _, result := range results {
		if result.Err != nil || len(result.Deleted) == 0 {
			t.Fatalf("delete ACLs: %+v", result)
		}
		for _, acl := range result.Deleted {
			c.awaitACL(ctx, t, client, false, &kmsg.DescribeACLsRequest{
				ResourceType: acl.Type, ResourceName: &acl.Name, ResourcePatternType: acl.Pattern,
				Principal: &acl.Principal, Host: &acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
			})
		}
	}
}

// awaitACL waits until every node has an ACL, or until none has.
func (c *Cluster) awaitACL(ctx context.Context, t testing.TB, client *kgo.Client, present bool, acl *kmsg.DescribeACLsRequest) {
	t.Helper()
	for node := range c.addrs {
		Eventually(t, func() error {
			resp, err := acl.RequestWith(ctx, client.Broker(node))
			if err == nil && (len(resp.Resources) > 0) != present {
				return fmt.Errorf("node %d has %d ACLs for %s of %s on %s %s",
					node, len(resp.Resources), acl.Operation, *acl.Principal, acl.ResourceType, *acl.ResourceName)
			}
			return err
		})
	}
}
