package login

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestLeaseOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches atomic.Int32
		var down, hung atomic.Bool
		l := lease[int32]{fetch: func(ctx context.Context) (int32, time.Time, error) {
			n := fetches.Add(1)
			if hung.Load() {
				<-ctx.Done()
			}
			if down.Load() {
				return 0, time.Time{}, errors.New("down")
			}
			return n, time.Now().Add(time.Minute), nil
		}}
		after := func(wait time.Duration, want, wantFetches int32) {
			t.Helper()
			time.Sleep(wait)
			asked := time.Now()
			got, err := l.get(t.Context())
			if got != want || (err != nil) != (want == 0) || fetches.Load() != wantFetches || time.Since(asked) > patience {
				t.Fatalf("got %d, %v after %v and %d fetches; want %d after %d",
					got, err, time.Since(asked), fetches.Load(), want, wantFetches)
			}
		}
		after(0, 1, 1)
		after(29*time.Second, 1, 1)
		after(time.Second, 2, 2)
		down.Store(true)
		after(30*time.Second, 2, 3)
		after(0, 2, 3)
		hung.Store(true)
		after(time.Second, 2, 4)
		hung.Store(false)
		after(30*time.Second, 0, 5)
		after(0, 0, 5)
		down.Store(false)
		after(time.Second, 6, 6)
	})
}

// The broker ends each session when the credentials that began it expire, as MSK does.
func TestIAMHasNoGapOverFiveLifetimes(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_REGION", "eu-west-1")
	synctest.Test(t, func(t *testing.T) {
		const lifetime = time.Minute
		m := &iam{}
		m.lease.fetch = func(context.Context) (awsAccess, time.Time, error) {
			expiry := time.Now().Add(lifetime)
			credentials := aws.Credentials{AccessKeyID: strconv.FormatInt(expiry.UnixMilli(), 10), SecretAccessKey: "s"}
			return awsAccess{Credentials: credentials}, expiry, nil
		}
		var network kfake.VirtualNetwork
		broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.ListenFn(network.Listen))
		defer broker.Close()
		var logins, sessionEnd atomic.Int64
		broker.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
			broker.KeepControl()
			switch request := request.(type) {
			case *kmsg.SASLHandshakeRequest:
				return request.ResponseKind(), nil, true
			case *kmsg.SASLAuthenticateRequest:
				var signed map[string]string
				err := json.Unmarshal(request.SASLAuthBytes, &signed)
				key, _, _ := strings.Cut(signed["x-amz-credential"], "/")
				expiry, _ := strconv.ParseInt(key, 10, 64)
				left := time.Until(time.UnixMilli(expiry))
				if left < lifetime/2 {
					t.Errorf("a session of only %v", left)
				}
				logins.Add(1)
				sessionEnd.Store(expiry)
				return &kmsg.SASLAuthenticateResponse{
					Version: request.Version, SASLAuthBytes: []byte("{}"), SessionLifetimeMillis: left.Milliseconds(),
				}, err, true
			case *kmsg.MetadataRequest:
				if time.Now().UnixMilli() >= sessionEnd.Load() {
					t.Error("a request after the end of its session")
				}
			}
			return nil, nil, false
		})
		client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.Dialer(network.DialContext), kgo.SASL(m))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		for range 5 * lifetime / time.Second {
			if _, err := client.SeedBrokers()[0].Request(t.Context(), kmsg.NewPtrMetadataRequest()); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
		}
		if logins.Load() < 6 {
			t.Errorf("only %d logins", logins.Load())
		}
	})
}
