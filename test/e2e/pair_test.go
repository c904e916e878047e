//go:build real && unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/headway/headway/internal/demo/actor"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// A pairTrial takes four incidents through an event: one is open across it, one ends during it, one begins during it,
// and one has opened and still waits for the webhook.
type pairTrial struct {
	*pair
	leader, follower            *pairCopy
	across, ends, begins, waits *stage
}

// newPairTrial returns at the moment for the event. The webhook refuses everything, so no kill can fall between a delivery and its record.
func newPairTrial(t *testing.T) *pairTrial {
	t.Helper()
	p := newPair(t)
	x := &pairTrial{
		pair: p, across: p.healthyGroup("across"), ends: p.healthyGroup("ends"),
		begins: p.healthyGroup("begins"), waits: p.healthyGroup("waits"),
	}
	p.configure(x.groups())
	copies := p.awaitShares([]*pairCopy{p.start(), p.start()}, 1, 0)
	x.leader, x.follower = copies[0], copies[1]
	p.stall(x.across)
	p.stall(x.ends)
	x.follower.awaitRounds(4) // Later than a message waits for more news.
	p.stall(x.waits)
	p.awaitTold("opened", x.across, x.ends)
	p.hook.refuse(true)
	if len(p.hook.about(x.waits)) > 0 {
		t.Log("the machine was too slow to leave an opening waiting")
		x.follower.awaitRounds(2)
	} else {
		p.awaitRefusal()
	}
	return x
}

func (x *pairTrial) groups() []*stage { return []*stage{x.across, x.ends, x.begins, x.waits} }

// meanwhile is what happens in Kafka during the event.
func (x *pairTrial) meanwhile() {
	x.stall(x.begins)
	x.heal(x.ends)
}

// conclude lets every incident open and close, and leaves time for a repeat.
func (x *pairTrial) conclude(away outage, copies ...*pairCopy) {
	x.t.Helper()
	x.hook.refuse(false)
	x.awaitTold("opened", x.begins, x.waits)
	for _, s := range []*stage{x.across, x.begins, x.waits} {
		if told := x.hook.about(s); told[len(told)-1].state != "opened" {
			x.t.Errorf("%s is still stalled, and the webhook was told %v", s.group, told)
		}
		x.heal(s)
	}
	x.awaitTold("closed", x.groups()...)
	copies[0].awaitRounds(2)
	x.wantOneIncidentEach(x.groups(), copies, away)
	for _, c := range copies {
		c.showPages()
	}
}

func TestRealPairOutlivesAKill(t *testing.T) {
	t.Parallel()
	x := newPairTrial(t)
	judge := x.follower.timeRounds()
	x.leader.Kill()
	x.meanwhile()
	x.awaitShares([]*pairCopy{x.follower}, 1)
	x.conclude(outage{}, x.follower)
	judge()
}

func TestRealPairOutlivesAFreeze(t *testing.T) {
	t.Parallel()
	x := newPairTrial(t)
	judge := x.follower.timeRounds()
	if err := x.leader.Freeze(); err != nil {
		t.Fatal(err)
	}
	x.meanwhile()
	x.awaitShares([]*pairCopy{x.follower}, 1)
	x.hook.refuse(false)
	x.awaitTold("opened", x.waits)
	// It wakes believing that it leads, and that it owes the webhook that opening.
	if err := x.leader.Thaw(); err != nil {
		t.Fatal(err)
	}
	x.awaitShares([]*pairCopy{x.leader, x.follower}, 1, 0)
	x.conclude(outage{}, x.leader, x.follower)
	judge()
}

func TestRealPairOutlivesARollingRestart(t *testing.T) {
	t.Parallel()
	x := newPairTrial(t)
	judgeOld := x.follower.timeRounds()
	third := x.start()
	judgeNew := third.timeRounds()
	x.leader.Stop()
	x.meanwhile()
	x.hook.refuse(false)
	fourth := x.start()
	x.follower.awaitRounds(1)
	judgeOld()
	x.follower.Stop()
	for _, c := range []*pairCopy{x.leader, x.follower} {
		if err := c.Wait(); err != nil {
			t.Errorf("%s stopped with %v", c.name, err)
		}
	}
	x.awaitShares([]*pairCopy{third, fourth}, 1, 0)
	x.conclude(outage{}, third, fourth)
	judgeNew()
}

func TestRealPairOutlivesARestartOfPostgreSQL(t *testing.T) {
	t.Parallel()
	x := newPairTrial(t)
	copies := []*pairCopy{x.leader, x.follower}
	judgeLeader, judgeFollower := x.leader.timeRounds(), x.follower.timeRounds()
	x.db.Stop(t)
	x.meanwhile()
	x.follower.awaitRounds(1)
	x.leader.showPages()
	x.follower.showPages()
	x.db.Restart(t)
	x.awaitShares(copies, 1, 0)
	x.conclude(outage{}, copies...) // The webhook took nothing while the database was away.
	judgeLeader()
	judgeFollower()
}

func TestRealPairAnnouncesWhilePostgreSQLHangs(t *testing.T) {
	t.Parallel()
	x := newPairTrial(t)
	copies := []*pairCopy{x.leader, x.follower}
	judgeLeader, judgeFollower := x.leader.timeRounds(), x.follower.timeRounds()
	x.follower.awaitRounds(1)
	time.Sleep(pairRound * 8 / 10) // The gap is longest if the next round is nearly due.
	from := time.Now()
	x.link.Hang()
	x.meanwhile()
	x.hook.refuse(false)
	x.awaitTold("opened", x.begins, x.waits)
	x.awaitTold("closed", x.ends)
	x.follower.awaitRounds(4) // The slower copy announces them too.
	x.link.Resume()
	x.awaitShares(copies, 1, 0)
	x.conclude(outage{from, time.Now()}, copies...)
	judgeLeader()
	judgeFollower()
}

func TestRealPairAnnouncesWithNeitherDatabaseNorLeader(t *testing.T) {
	t.Parallel()
	x := newPairTrial(t)
	judge := x.follower.timeRounds()
	from := time.Now()
	x.db.Stop(t)
	x.leader.Kill()
	x.meanwhile()
	x.hook.refuse(false)
	x.awaitTold("opened", x.begins, x.waits)
	x.follower.showPages()

	// The leader's replacement knows of no incident, so it must not be the one to go on, even if it reaches the database first.
	slow := x.link
	x.link = x.db.Link(t)
	fresh := x.start()
	slow.Hang()
	fresh.showPages()
	x.db.Restart(t)
	time.Sleep(pairRound / 2)
	slow.Resume()
	copies := x.awaitShares([]*pairCopy{x.follower, fresh}, 1, 0)
	if copies[0] == fresh {
		t.Error("the copy that has never read the database leads")
	}
	x.conclude(outage{from, time.Now()}, copies...)
	judge()
}

func TestRealPairGivesTheSameAnswers(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	well, stalled := p.healthyGroup("well"), p.healthyGroup("stalled")
	well.traffic(actor.ProducerConfig{Rate: 20})
	p.configure([]*stage{well, stalled})
	first := p.start()
	first.awaitRounds(2)
	second := p.start() // It has not seen all that the first has.
	p.awaitShares([]*pairCopy{first, second}, 1, 0)
	// Burrow's routes date a commit by when the copy first saw it, so the last two must come while both run.
	for range 2 {
		p.kafka.Produce(t, stalled.topic, 0, 1)
		stalled.caughtUp(0)
		second.awaitRounds(1)
	}
	p.stall(stalled)
	p.awaitTold("opened", stalled)

	routes := []string{
		"/api/v1/groups", "/api/v1/incidents", "/api/v1/incident?id=" + p.hook.about(stalled)[0].id,
		"/v3/kafka", "/v3/kafka/c0", "/v3/kafka/c0/consumer", "/v3/kafka/c0/topic",
	}
	span := "&from=" + time.Now().Add(-time.Minute).UTC().Format(time.RFC3339) + "&to=" + time.Now().UTC().Format(time.RFC3339)
	for _, s := range []*stage{well, stalled} {
		consumer, topic := "/v3/kafka/c0/consumer/"+s.group, "/v3/kafka/c0/topic/"+s.topic
		routes = append(routes, "/api/v1/group?group="+s.group, "/api/v1/scale?group="+s.group, "/api/v1/pressure?topic="+s.topic,
			"/api/v1/history?group="+s.group+span, consumer, consumer+"/lag", consumer+"/status", topic, topic+"/consumers")
	}
	const rounds = 3
	for range rounds {
		second.awaitRounds(1)
		for _, route := range routes {
			wantSameAnswer(t, first, second, route)
		}
	}
	t.Logf("compared %d routes in each of %d rounds", len(routes), rounds)
}

// wantSameAnswer compares the answers that two copies give while both show one round.
// A round takes a moment to reach every route, so it fails only if they still differ late in that round.
func wantSameAnswer(t *testing.T, a, b *pairCopy, route string) {
	t.Helper()
	var round, since time.Time
	kafkatest.Eventually(t, func() error {
		var answers [2]any
		before, err := a.report()
		for i, c := range []*pairCopy{a, b} {
			body, getErr := c.get(route)
			after, reportErr := c.report()
			err = errors.Join(err, getErr, reportErr, json.Unmarshal([]byte(body), &answers[i]))
			if !after.ObservedAt.Equal(before.ObservedAt) {
				err = errors.Join(err, errors.New("they do not show the same round"))
			}
		}
		if err != nil || reflect.DeepEqual(answers[0], answers[1]) {
			return err
		}
		if !round.Equal(before.ObservedAt) {
			round, since = before.ObservedAt, time.Now()
		}
		first, _ := json.Marshal(answers[0])
		second, _ := json.Marshal(answers[1])
		err = fmt.Errorf("at %s, %s gives\n%s\nand %s gives\n%s", route, a.name, first, b.name, second)
		if time.Since(since) < pairRound/2 {
			return err
		}
		t.Error(err)
		return nil
	})
}

func TestRealPairSharesFourClustersTwoAndTwo(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	var groups []*stage
	var clusters [][]*stage
	for range 4 {
		s := p.healthyGroup("group")
		groups, clusters = append(groups, s), append(clusters, []*stage{s})
	}
	p.configure(clusters...)
	first := p.start()
	p.awaitShares([]*pairCopy{first}, 4)
	for _, s := range groups {
		p.stall(s)
	}
	p.awaitTold("opened", groups...)

	second := p.start()
	p.awaitShares([]*pairCopy{first, second}, 2, 2)
	first.awaitRounds(2)
	first.Kill()
	p.awaitShares([]*pairCopy{second}, 4)
	for _, s := range groups {
		p.heal(s)
	}
	copies := []*pairCopy{second, p.start()}
	p.awaitShares(copies, 2, 2)
	p.awaitTold("closed", groups...)
	second.awaitRounds(2)
	p.awaitShares(copies, 2, 2)
	p.wantOneIncidentEach(groups, copies, outage{})
}
