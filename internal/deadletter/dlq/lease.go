package dlq

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/headway/headway/internal/backoff"
)

const (
	leaseRenewal = time.Second
	// leaseTimeout is how long a lease stands still before its holder counts as dead.
	leaseTimeout = 10 * time.Second
	// claimWait lets the claim of a run that started at the same moment arrive.
	claimWait = 250 * time.Millisecond
	leaseLife = time.Hour
)

var errBusy = errors.New("another replay of this topic is running, and both would write the same letters: wait for it to end")

// A lease lets one replay of a topic run at a time. It is the metadata of a commit:
// the holder's name and a count that it keeps raising, so no two clocks are compared.
// Kafka has no conditional commit, so the last claim wins and the others give way.
type lease struct {
	topic         *Topic
	group, holder string
	renewals      int
}

// whileLeased calls run with a context that ends if the lease is lost.
func (t *Topic) whileLeased(ctx context.Context, run func(context.Context) error) error {
	l := &lease{topic: t, group: GroupPrefix + t.name + ".lease", holder: rand.Text()}
	if err := l.waitUntilFree(ctx); err != nil {
		return err
	}
	defer l.release(context.WithoutCancel(ctx))
	if err := l.claim(ctx); err != nil {
		return err
	}
	backoff.Sleep(ctx, claimWait)
	if err := l.renew(ctx); err != nil {
		return err
	}

	leased, end := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for backoff.Sleep(leased, leaseRenewal) {
			// A renewal that is cut short could still arrive, after the release.
			if err := l.renew(context.WithoutCancel(leased)); errors.Is(err, errBusy) {
				end(err)
			}
		}
	})
	err := run(leased)
	end(nil)
	renewing.Wait()
	if err != nil && errors.Is(context.Cause(leased), errBusy) {
		return errBusy
	}
	return err
}

func (l *lease) waitUntilFree(ctx context.Context) error {
	first, err := l.read(ctx)
	latest := first
	for since := time.Now(); err == nil && latest != "" && time.Since(since) < leaseTimeout; {
		if latest != first {
			return errBusy
		}
		backoff.Sleep(ctx, leaseRenewal/2)
		latest, err = l.read(ctx)
	}
	return err
}

func (l *lease) claim(ctx context.Context) error {
	l.renewals++
	return l.topic.commit(ctx, l.group, leaseLife, commit{metadata: fmt.Sprint(l.holder, " ", l.renewals)})
}

func (l *lease) renew(ctx context.Context) error {
	if err := l.confirm(ctx); err != nil {
		return err
	}
	return l.claim(ctx)
}

// release may fail: the next run then waits for leaseTimeout.
func (l *lease) release(ctx context.Context) {
	if l.confirm(ctx) == nil {
		_ = l.topic.commit(ctx, l.group, leaseLife, commit{})
	}
}

func (l *lease) confirm(ctx context.Context) error {
	text, err := l.read(ctx)
	if err == nil && !strings.HasPrefix(text, l.holder) {
		return errBusy
	}
	return err
}

func (l *lease) read(ctx context.Context) (string, error) {
	commits, err := l.topic.commits(ctx, l.group)
	if len(commits) == 0 {
		return "", err
	}
	return commits[0].metadata, nil
}
