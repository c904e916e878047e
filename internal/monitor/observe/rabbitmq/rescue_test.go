package rabbitmq

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"
)

func TestRescuedMessagesCountAsTheirQueues(t *testing.T) {
	api := new(fakeAPI)
	for _, q := range []struct{ vhost, name, ready string }{
		{"/", "headway.crashes.jobs", "1"}, {"/", "headway.starts.jobs", "2"}, {"/", "headway.rescue.jobs", "500"}, {"/", "jobs", "7"},
		{"other", "jobs", "0"}, {"/", "headway.rescue.gone", "3"}, {"/", "mail", "0"}, {"/", "headway.rescue.mail", "null"},
	} {
		const form = `{"vhost":%q,"name":%q,"consumers":0,"messages_ready":%s,"messages_unacknowledged":0}`
		api.queues = append(api.queues, fmt.Appendf(nil, form, q.vhost, q.name, q.ready))
	}
	server := httptest.NewServer(api)
	defer server.Close()
	for _, c := range []struct{ named, want []string }{
		{nil, []string{"jobs 507", "jobs 0", "headway.rescue.gone 3", "mail unknown"}},
		{[]string{"jobs"}, []string{"jobs 507", "jobs 0"}},
	} {
		observer := New(Config{Address: Address{URL: server.URL}, Queues: c.named})
		var got []string
		for _, q := range observer.Observe(t.Context()).Queues {
			if q.Problem != nil {
				got = append(got, q.Name+" unknown")
			} else {
				got = append(got, fmt.Sprint(q.Name, " ", q.Ready))
			}
		}
		observer.Close()
		if !slices.Equal(got, c.want) {
			t.Errorf("naming %q gives %q", c.named, got)
		}
	}
}
