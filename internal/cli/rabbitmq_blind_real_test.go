//go:build real

package cli

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/observe/rabbitmq"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/rabbittest"
)

func (s *queueStage) tag(tags string) {
	s.API(s.t, http.MethodPut, "users/"+url.PathEscape(s.user), map[string]string{"password": rabbitSecret, "tags": tags})
}

func (s *queueStage) observer() *rabbitmq.Observer {
	o := rabbitmq.New(rabbitmq.Config{Address: rabbitmq.Address{URL: s.ManagementURL, User: s.user, Password: rabbitSecret}})
	s.t.Cleanup(o.Close)
	return o
}

func TestRealQueueIsKeptWhileEachRightIsRevoked(t *testing.T) {
	t.Parallel()
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		s := newQueueStage(t, b)
		s.tag("monitoring")
		s.fill(s.vhost, "jobs", 300, time.Time{}, nil)
		observer := s.observer()
		denied := func(step string, snap *snapshot.Snapshot) {
			t.Helper()
			if len(snap.Queues) != 1 || snap.Queues[0].Problem == nil || snap.Queues[0].Problem.Kind != report.Denied ||
				snap.ClusterID == "" {
				t.Fatalf("%s: %+v", step, snap)
			}
		}
		if snap := observer.Observe(t.Context()); len(snap.Queues) != 1 || snap.AlarmsUnread {
			t.Fatalf("%+v", snap)
		}

		b.API(t, http.MethodDelete, "permissions/"+s.vhost+"/"+url.PathEscape(s.user), nil)
		denied("no permission", observer.Observe(t.Context()))
		cold := s.observer().Observe(t.Context())
		// Other tests' virtual hosts are hidden too, and only so many are named.
		if !slices.ContainsFunc(cold.Problems, func(p report.Problem) bool {
			return p.Kind == report.Denied && (strings.Contains(p.Message, s.vhost+" are") || strings.Contains(p.Message, s.vhost+",") ||
				strings.Contains(p.Message, " more are hidden"))
		}) {
			t.Errorf("a first look gives %+v", cold.Problems)
		}
		s.tag("management")
		denied("no monitoring tag", observer.Observe(t.Context()))
		s.tag("")
		denied("no tag", observer.Observe(t.Context()))

		s.tag("management")
		s.permit(s.vhost, s.user)
		b.API(t, http.MethodDelete, "queues/"+s.vhost+"/jobs", nil)
		if snap := observer.Observe(t.Context()); len(snap.Queues) > 0 || snap.AlarmsUnread {
			t.Errorf("deleted, but: %+v", snap)
		}
		s.fill(s.vhost, "jobs", 0, time.Time{}, nil)
		observer.Observe(t.Context())
		b.API(t, http.MethodDelete, "vhosts/"+s.vhost, nil)
		kafkatest.Eventually(t, func() error { // The broker may fail requests until it has finished deleting.
			if snap := observer.Observe(t.Context()); len(snap.Queues) > 0 {
				return fmt.Errorf("its virtual host is deleted, but: %+v", snap)
			}
			return nil
		})
	})
}
