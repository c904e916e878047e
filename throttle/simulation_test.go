package throttle

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/pressure"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// The simulation runs the monitor's own assessment and real gates, at their
// default settings, against a modelled broker and consumers. A step is a second.
const (
	members, partitionsEach = 3, 2
	memberCapacity          = 10
	capacity                = members * memberCapacity

	commitEvery, roundEvery, pollEvery = 5, 10, 2
	surgeAt, surgeEnds, simulationEnds = 300, 2100, 2700
	restartTakes                       = 90
)

type scenario struct {
	name      string
	producers int
	// before and surge are the load that is offered, in capacities.
	before, surge float64
	// mix gives the priorities of a producer's records, with equal odds.
	mix                  func(producer int) []Priority
	objective, retention time.Duration
	// bySize limits each log to the bytes that the consumers handle in the retention, and not by age.
	bySize bool
	// halves says that the consumers lose half their speed in the middle of the surge.
	halves bool
	// stuck says that one partition stands still from the start of the surge.
	stuck bool
	// outage is for how many seconds all consumers stand still from the start of the surge.
	outage int
	// killedAt is when the monitor dies, to start afresh 90 s later.
	killedAt int
	// poll makes the members poll loops, which take up to so many records and commit only when all are done.
	poll int
	// slowCritical is the gates' SlowCriticalAtObjective.
	slowCritical bool
	// ends cuts the simulation short.
	ends int
}

func always(mix ...Priority) func(int) []Priority { return func(int) []Priority { return mix } }

type simulatedPartition struct {
	arrivals        []int
	done, committed int
	// polled is the end of what a poll loop has in hand.
	polled int
}

type outcome struct {
	worstTimeLag, handled, couldHandle int
	refused, refusedAtEnd              [priorities]int
	// admitted is by producer, in the second half of the surge.
	admitted []int
	// inversions are seconds in which a gate refused Critical and admitted Low.
	inversions int
}

type simulation struct {
	scenario
	outcome
	random     *rand.Rand
	now        int
	partitions [members * partitionsEach]simulatedPartition
	gates      []*Gate
}

func clock(second int) time.Time { return time.Unix(1_800_000_000+int64(second), 0) }

func simulate(s scenario, seed uint64) outcome {
	w := &simulation{scenario: s, random: rand.New(rand.NewPCG(seed, 0))}
	w.admitted = make([]int, s.producers)
	for range s.producers {
		w.gates = append(w.gates, newGate(Config{SlowCriticalAtObjective: s.slowCritical}.withDefaults()))
	}
	var assessor *assess.Assessor
	var published, pending *report.Group
	for ; w.now < cmp.Or(s.ends, simulationEnds); w.now++ {
		published = pending // A round takes a second.
		switch {
		case s.killedAt > 0 && w.now >= s.killedAt && w.now < s.killedAt+restartTakes:
			assessor, published, pending = nil, nil, nil
		case w.now%roundEvery == 0:
			if assessor == nil {
				assessor = assess.New(assess.Settings{Objective: s.objective})
			}
			pending = &assessor.Assess(w.snapshot()).Groups[0]
			if published != nil {
				pending.LastWaits = pressure.LastWaits(published, pending)
			}
		}
		a, err := answerOf(published)
		for i := w.now % pollEvery; i < len(w.gates); i += pollEvery {
			w.gates[i].learn(a, err, clock(w.now))
		}
		w.produce()
		w.consume()
	}
	return w.outcome
}

func answerOf(published *report.Group) (answer, error) {
	if published == nil {
		return answer{}, errors.New("connection refused")
	}
	g, err := pressure.Of(published, "orders")
	return answer{reading{g.Name, g.Pressure, g.OutPerSecond, g.LimitSeconds}, reading{g.Name, g.LossPressure, g.OutPerSecond, 0}}, err
}

func (w *simulation) surging() bool { return w.now >= surgeAt && w.now < surgeEnds }

func (w *simulation) produce() {
	load := w.before
	if w.surging() {
		load = w.surge
	}
	for i, gate := range w.gates {
		mix, lowPassed, criticalRefused := w.mix(i), false, false
		n := int(load*capacity/float64(w.producers)*(0.5+w.random.Float64()) + w.random.Float64())
		for k := range n {
			p := mix[w.random.IntN(len(mix))]
			if err := gate.allow(p, 1, clock(w.now).Add(time.Second*time.Duration(k)/time.Duration(n))); err != nil {
				w.refused[p.index()]++
				if w.now >= simulationEnds-120 {
					w.refusedAtEnd[p.index()]++
				}
				criticalRefused = criticalRefused || p == Critical
				continue
			}
			lowPassed = lowPassed || p == Low
			to := &w.partitions[w.random.IntN(len(w.partitions))]
			to.arrivals = append(to.arrivals, w.now)
			if w.surging() && w.now > (surgeAt+surgeEnds)/2 {
				w.admitted[i]++
			}
		}
		if lowPassed && criticalRefused {
			w.inversions++
		}
	}
}

// consume has each member take its oldest record first, and commit out of phase with the others.
func (w *simulation) consume() {
	speed := memberCapacity
	if w.halves && w.surging() && w.now > (surgeAt+surgeEnds)/2 {
		speed /= 2
	}
	if w.surging() && w.now < surgeAt+w.outage {
		return
	}
	for m := range members {
		own := w.partitions[m*partitionsEach:][:partitionsEach]
		if w.stuck && m == 0 && w.now >= surgeAt {
			own = own[1:]
		}
		for range speed {
			next := longestWaiting(own)
			if w.poll > 0 {
				next = w.nextPolled(own)
			}
			if w.surging() {
				w.couldHandle++
			}
			if next == nil {
				continue
			}
			w.worstTimeLag = max(w.worstTimeLag, w.now-next.arrivals[next.done])
			if next.done++; w.surging() {
				w.handled++
			}
		}
		for i := range own {
			if w.poll == 0 && (w.now+2*m)%commitEvery == 0 {
				own[i].committed = own[i].done
			}
		}
	}
}

// nextPolled works through a poll by partition, then commits it and takes the next, starting with the oldest.
func (w *simulation) nextPolled(own []simulatedPartition) *simulatedPartition {
	for i := range own {
		if own[i].done < own[i].polled {
			return &own[i]
		}
	}
	first, room := longestWaiting(own), w.poll
	take := func(p *simulatedPartition) {
		n := min(room, len(p.arrivals)-p.polled)
		p.committed, p.polled, room = p.done, p.polled+n, room-n
	}
	if first != nil {
		take(first)
	}
	for i := range own {
		take(&own[i])
	}
	return first
}

func longestWaiting(own []simulatedPartition) (next *simulatedPartition) {
	for i := range own {
		if p := &own[i]; p.done < len(p.arrivals) && (next == nil || p.arrivals[p.done] < next.arrivals[next.done]) {
			next = p
		}
	}
	return next
}

func (w *simulation) snapshot() *snapshot.Snapshot {
	topic, group := &snapshot.Topic{}, snapshot.Group{Name: "billing", Kind: report.Classic, State: "Stable"}
	const recordBytes = 100
	if w.bySize {
		topic.RetentionBytes = maybe.Of(int64(w.retention.Seconds()) * recordBytes * capacity / int64(len(w.partitions)))
	} else if w.retention > 0 {
		topic.RetentionTime = maybe.Of(w.retention)
	}
	for m := range members {
		group.Members = append(group.Members, snapshot.Member{ID: strconv.Itoa(m)})
	}
	for i, p := range w.partitions {
		end := int64(len(p.arrivals))
		topic.Logs = append(topic.Logs, snapshot.Log{End: end, Stable: end, Bytes: maybe.Of(end * recordBytes)})
		position := snapshot.Position{
			Topic: "orders", Partition: int32(i), Owner: strconv.Itoa(i / partitionsEach), Committed: maybe.Of(int64(p.committed)),
		}
		if p.committed < len(p.arrivals) {
			position.Oldest = snapshot.Stamp{At: clock(p.arrivals[p.committed]), Method: report.Search, Error: maybe.Of(time.Duration(0))}
		}
		group.Positions = append(group.Positions, position)
	}
	return &snapshot.Snapshot{At: clock(w.now), Groups: []snapshot.Group{group}, Topics: map[string]*snapshot.Topic{"orders": topic}}
}

func (s scenario) limit() float64 {
	return cmp.Or(s.retention/2, s.objective, assess.DefaultObjective).Seconds()
}

const seeds = 2

func TestSimulatedSurgesAreHeld(t *testing.T) {
	if testing.Short() {
		t.Skip("a long simulation")
	}
	// At three times the capacity, Normal and Critical together take three quarters of it.
	usual := always(Critical, Normal, Low, Low, Low, Low, Low, Low)
	apart := func(producer int) []Priority {
		return []Priority{[]Priority{Critical, Normal, Normal, Low, Low}[producer]}
	}
	for _, s := range []scenario{
		{name: "five producers", producers: 5, before: 0.7, surge: 3, mix: usual},
		{name: "one producer", producers: 1, before: 0.7, surge: 3, mix: usual},
		{name: "a hundred producers", producers: 100, before: 0.7, surge: 3, mix: usual},
		{name: "all Normal", producers: 5, before: 0.7, surge: 3, mix: always(Normal)},
		{name: "all Critical", producers: 5, before: 0.7, surge: 3, mix: always(Critical), slowCritical: true},
		{
			name: "all Critical, near loss", producers: 5, before: 0.7, surge: 3, mix: always(Critical), retention: 10 * time.Minute,
		},
		{name: "a priority per producer", producers: 5, before: 0.7, surge: 3, mix: apart},
		{
			name: "ten times the capacity, from idle", producers: 5, before: 0.01, surge: 10,
			mix: always(append(make([]Priority, 19), Critical)...),
		},
		{name: "from idle", producers: 5, before: 0.01, surge: 3, mix: usual},
		{name: "capacity halves", producers: 5, before: 0.7, surge: 3, mix: usual, halves: true},
		{name: "an objective of 1m", producers: 5, before: 0.7, surge: 3, mix: usual, objective: time.Minute},
		{
			name: "retention of 10m, objective of 1h", producers: 5, before: 0.7, surge: 3, mix: usual, objective: time.Hour,
			retention: 10 * time.Minute,
		},
		{
			name: "the same, by size", producers: 5, before: 0.7, surge: 3, mix: usual, objective: time.Hour, retention: 10 * time.Minute,
			bySize: true,
		},
	} {
		t.Run(s.name, func(t *testing.T) {
			worstLag, leastBusy := 0.0, 1.0
			for seed := range uint64(seeds) {
				o := simulate(s, seed)
				lag, busy := float64(o.worstTimeLag)/s.limit(), float64(o.handled)/float64(o.couldHandle)
				worstLag, leastBusy = max(worstLag, lag), min(leastBusy, busy)
				if lag >= 1.5 || busy < 0.85 || o.inversions > 0 || o.refusedAtEnd != [priorities]int{} {
					t.Errorf("seed %d: time lag reached %.2f limits, with the consumers %.0f%% busy: %+v", seed, lag, 100*busy, o)
				}
				if !strings.HasPrefix(s.name, "all Critical") && o.refused[Critical.index()] > 0 {
					t.Errorf("seed %d: Critical records were refused, though they fit: %+v", seed, o)
				}
			}
			t.Logf("worst time lag %.2f limits, consumers %.1f%% busy", worstLag, 100*leastBusy)
		})
	}
}

func TestSimulatedProducersSettleOnEqualShares(t *testing.T) {
	for seed := range uint64(seeds) {
		o := simulate(scenario{producers: 5, before: 0.7, surge: 3, mix: always(Normal)}, seed)
		const fair = capacity * (surgeEnds - surgeAt) / 2 / 5
		for _, n := range o.admitted {
			if n < 0.95*fair || n > 1.05*fair {
				t.Fatalf("seed %d: the producers sent %v, want about %d each", seed, o.admitted, fair)
			}
		}
	}
}

func TestSimulatedGatesLeaveAloneWhatTheyCannotHelp(t *testing.T) {
	for _, s := range []scenario{
		{name: "a group that keeps up", before: 0.1, surge: 0.9},
		{name: "a record a minute", before: 1.0 / 60 / capacity, surge: 1.0 / 60 / capacity},
		{name: "a stuck partition", before: 0.7, surge: 0.7, stuck: true},
	} {
		s.producers, s.mix = 5, always(Low, Normal, Critical)
		for seed := range uint64(seeds) {
			if o := simulate(s, seed); o.refused != [priorities]int{} {
				t.Errorf("%s, seed %d: records were refused: %+v", s.name, seed, o)
			}
		}
	}
}

// The output that is averaged over an outage says little of what the consumers can do after it.
func TestSimulatedOutageUnderTheObjectiveSparesCritical(t *testing.T) {
	for _, outage := range []int{30, 100, 150, 200, 270} {
		o := simulate(scenario{producers: 5, before: 0.7, surge: 0.7, mix: always(Low, Normal, Normal, Critical), outage: outage}, 0)
		if o.refused[Critical.index()] > 0 || o.refusedAtEnd != [priorities]int{} {
			t.Errorf("after an outage of %d s: %+v", outage, o)
		}
	}
}

func TestSimulatedOutageOfAnyLengthSparesCritical(t *testing.T) {
	o := simulate(scenario{
		producers: 5, before: 0.7, surge: 0.7, mix: always(Low, Normal, Critical), outage: 1200, objective: time.Minute,
		retention: 7 * 24 * time.Hour,
	}, 0)
	if o.refused[Critical.index()] > 0 || o.refused[Normal.index()] == 0 || o.refusedAtEnd != [priorities]int{} {
		t.Errorf("got %+v", o)
	}
}

// The gates swing under so short an objective, so the monitor is killed at each point of the swing.
func TestSimulatedSurgeOutlastsARestartOfTheMonitor(t *testing.T) {
	if testing.Short() {
		t.Skip("a long simulation")
	}
	low := always(Critical, Low, Low, Low, Low, Low)
	normal := always(Critical, Normal, Normal, Normal, Normal, Normal)
	mixed := always(Critical, Normal, Normal, Low, Low, Low)
	for _, s := range []scenario{
		{name: "the rest Low", producers: 5, mix: low},
		{name: "the rest Normal", producers: 5, mix: normal},
		{name: "the rest of both", producers: 5, mix: mixed},
		{name: "one producer", producers: 1, mix: low},
		{name: "fifty producers", producers: 50, mix: low},
		{name: "polls of 100", producers: 5, mix: low, poll: 100},
		{name: "polls of 500", producers: 5, mix: low, poll: 500},
		{name: "polls of 500, one producer", producers: 1, mix: low, poll: 500},
		{name: "polls of 500, the rest of both", producers: 5, mix: mixed, poll: 500},
		{name: "polls of 500, one producer, the rest Normal", producers: 1, mix: normal, poll: 500},
	} {
		t.Run(s.name, func(t *testing.T) {
			s.before, s.surge, s.objective = 0.7, 3, time.Minute
			worstLag, leastBusy := 0.0, 1.0
			for s.killedAt = surgeAt + 45; s.killedAt < surgeAt+300; s.killedAt += 13 {
				s.ends = s.killedAt + 420
				o := simulate(s, uint64(s.killedAt))
				lag := float64(o.worstTimeLag) / s.limit()
				worstLag, leastBusy = max(worstLag, lag), min(leastBusy, float64(o.handled)/float64(o.couldHandle))
				if lag >= 2 || o.refused[Critical.index()] > 0 {
					t.Errorf("killed at %d s: time lag reached %.2f objectives: %+v", s.killedAt, lag, o)
				}
			}
			t.Logf("worst time lag %.2f limits, consumers %.1f%% busy", worstLag, 100*leastBusy)
		})
	}
}
