package cli

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/deadletter/dlq"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/terminal"
	"github.com/headway/headway/internal/names"
)

func (r *dlqReplayCommand) layOutOutcome(page *terminal.Page, o *dlq.Outcome) {
	verb := "Would replay "
	if r.plan.Execute {
		verb = "Replayed "
	}
	var places []string
	for _, topic := range slices.Sorted(maps.Keys(o.Topics)) {
		places = append(places, human.Count(o.Topics[topic])+" to "+topic)
	}
	if len(places) == 0 {
		page.Say(verb + "nothing from " + r.topic + r.period() + ".")
	} else {
		page.Say(verb + human.Plural(o.Replayed.Total, "record") + " from " + r.topic + r.period() + ": " +
			strings.Join(places, ", ") + ".")
		layOutRoutes(page, o.Routes, r.plan.For)
	}
	if !r.plan.Execute {
		layOutKinds(page, o.Replayed)
	}
	if o.Resumed {
		page.Break()
		page.Say("That leaves out what earlier runs have replayed. To repeat that too, add --restart.")
	}
	if left := o.Left + o.LeftEarlier; left > 0 {
		page.Break()
		page.Say("It passes over " + human.Plural(left, "record") + " that cannot be replayed, having no origin or no content. " +
			"The list command finds those with no origin, and --to TOPIC replays them.")
	}
}

// layOutRoutes says who gets the records.
func layOutRoutes(page *terminal.Page, routes []dlq.Route, forGroup string) {
	var sentences []string
	for _, route := range routes {
		sentence := "On " + route.To + " they are for every group that reads it."
		if forGroup != "" || (route.From == route.To && route.Group != "") {
			sentence = "On " + route.To + " they are marked for group " + names.Escape(route.Group) + "."
		}
		sentences = append(sentences, sentence)
	}
	sentences = slices.Compact(sentences)
	for _, sentence := range sentences[:min(len(sentences), kindsShown)] {
		page.Say(sentence)
	}
}

func (r *dlqReplayCommand) layOutNextStep(page *terminal.Page, o *dlq.Outcome, finished bool) {
	switch {
	case !finished:
		page.Break()
		page.Say("It has not finished. To go on:")
		plan := r.plan
		plan.Restart = false // Its progress remembers that.
		page.Command(r.suggest("replay", append(replayWords(plan), "--execute")...))
	case o.Replayed.Total == 0:
	case r.plan.Execute:
		page.Break()
		page.Say("Group " + o.Group + " remembers how far this got. It is not a consumer, and needs no members.")
	default:
		r.layOutRisks(page, o)
		page.Break()
		if slices.ContainsFunc(o.Risks, r.plan.Refuses) {
			page.Say("Nothing was written, and --execute would refuse.")
			r.layOutAlternatives(page, o)
			return
		}
		page.Say("Nothing was written. The records will arrive after newer ones of their keys. To go ahead:")
		page.Command(r.suggest("replay", append(replayWords(r.plan), "--execute")...))
	}
}

func (r *dlqReplayCommand) layOutRisks(page *terminal.Page, o *dlq.Outcome) {
	for _, risk := range o.Risks[:min(len(o.Risks), kindsShown)] {
		page.Break()
		page.Say("Risk " + string(risk.Harm) + ": " + risk.Message)
	}
	if rest := len(o.Risks) - kindsShown; rest > 0 {
		page.Break()
		page.Say("There are " + human.Count(int64(rest)) + " more: add --json, or a filter.")
	}
}

// layOutAlternatives gives the safe way first. None of its commands has --execute, but the last.
func (r *dlqReplayCommand) layOutAlternatives(page *terminal.Page, o *dlq.Outcome) {
	refused := slices.DeleteFunc(slices.Clone(o.Risks), func(risk dlq.Risk) bool { return !r.plan.Refuses(risk) })
	if slices.ContainsFunc(refused, func(risk dlq.Risk) bool { return risk.Harm == dlq.NoReader || lacksGroup(risk) }) {
		page.Break()
		page.Say("To say which group is to handle them, add --for-group NAME.")
	}
	toOthers := func(risk dlq.Risk) bool { return risk.Harm == dlq.Compaction || risk.Harm == dlq.OtherGroups }
	if i := slices.IndexFunc(refused, toOthers); i >= 0 {
		page.Break()
		page.Say("The safe way is a topic that only this consumer reads. Create one that is not compacted, " +
			"add it to the consumer's topics, and replay there:")
		page.Command(r.suggestOwnTopic(refused[i].Route, len(o.Routes) > 1))
	}

	allowing := r.plan
	for _, risk := range refused {
		allowing.Allow = append(slices.Clip(allowing.Allow), risk.Harm)
	}
	page.Break()
	page.Say("To go ahead in spite of that:")
	page.Command(r.suggest("replay", append(replayWords(allowing), "--execute")...))
}

func lacksGroup(risk dlq.Risk) bool { return risk.Harm == dlq.OtherGroups && risk.Route.Group == "" }

// suggestOwnTopic previews one route's letters on their way to a new topic.
func (r *dlqReplayCommand) suggestOwnTopic(route dlq.Route, narrow bool) string {
	l, plan := r.letters, r.plan
	if narrow {
		l.filter.SourceTopic = route.From
		if plan.For == "" {
			l.filter.Group = route.Group
		}
	}
	plan.To = cmp.Or(route.From, r.topic) + "." + route.Group + ".replay"
	if route.Group == "" || !deadletter.ValidTopic(plan.To) || plan.To == route.To {
		plan.To = "NEW_TOPIC"
	}
	return l.suggest("replay", replayWords(plan)...)
}

// replayWords repeats a plan's flags, but for its filter and --execute.
func replayWords(plan dlq.Replay) (words []string) {
	if plan.To != "" {
		words = append(words, "--to="+names.ShellQuote(plan.To))
	}
	if plan.For != "" {
		words = append(words, "--for-group="+names.ShellQuote(names.Escape(plan.For)))
	}
	if plan.Rate > 0 {
		words = append(words, "--rate-limit="+flagset.Rate(&plan.Rate).String())
	}
	if plan.Restart {
		words = append(words, "--restart")
	}
	var allowed []string
	for _, harm := range dlq.Harms {
		if slices.Contains(plan.Allow, harm) {
			allowed = append(allowed, string(harm))
		}
	}
	if len(allowed) > 0 {
		words = append(words, "--allow="+strings.Join(allowed, ","))
	}
	return words
}

type replayJSON struct {
	Executed      bool   `json:"executed"`
	Finished      bool   `json:"finished"`
	Resumed       bool   `json:"resumed"`
	ProgressGroup string `json:"progress_group"`
	summaryJSON
	To           map[string]int64 `json:"to"`
	Risks        []riskJSON       `json:"risks"`
	Left         int64            `json:"left"`
	LeftEarlier  int64            `json:"left_earlier"`
	LeftExamples []leftJSON       `json:"left_examples"`
}

type riskJSON struct {
	Code    dlq.Harm `json:"code"`
	Topic   *string  `json:"topic"`
	Message string   `json:"message"`
	Allowed bool     `json:"allowed"`
}

type leftJSON struct {
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Reason    string `json:"reason"`
}

func (r *dlqReplayCommand) newJSON(o *dlq.Outcome, err error) replayJSON {
	out := replayJSON{
		Executed: r.plan.Execute && !errors.Is(err, dlq.ErrRefused), Finished: err == nil, Resumed: o.Resumed, ProgressGroup: o.Group,
		summaryJSON: newSummaryJSON(r.topic, o.Replayed), To: o.Topics, Risks: []riskJSON{},
		Left: o.Left, LeftEarlier: o.LeftEarlier, LeftExamples: r.left,
	}
	for _, risk := range o.Risks {
		out.Risks = append(out.Risks, riskJSON{risk.Harm, textOrNull(risk.Route.To), risk.Message, !r.plan.Refuses(risk)})
	}
	return out
}
