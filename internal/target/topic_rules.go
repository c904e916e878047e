package target

import (
	"fmt"
	"slices"

	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/pattern"
)

const (
	topicsKey    = "topics"
	topicExample = `{match: "*.retry", objective: 1h}`
)

// topicRule is an entry under a group's topics.
type topicRule struct {
	place config.Place
	match pattern.List
}

func (rule *groupRule) readTopics(group config.Section) error {
	entries, err := sectionsUnder(group, topicsKey, topicExample)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		topic := &topicRule{place: entry.Place}
		own := assess.TopicObjective{Match: topic.match.Match}
		flags := flagset.New()
		flags.Var(&topic.match, "match", "", flagset.Repeatable)
		flags.Var(flagset.Duration(&own.Objective), "objective", "")
		if err := entry.Allow(flags.Keys()); err != nil {
			return err
		}
		if err := flags.ReadSection(entry, flagset.FileEntry); err != nil {
			return err
		}
		if len(topic.match) == 0 {
			return fmt.Errorf("%s: say which topics this is for, as in `%s`", entry.Place, topicExample)
		}
		if own.Objective == 0 {
			return fmt.Errorf("%s: give these topics an objective, as in `%s`", entry.Place, topicExample)
		}
		rule.topics, rule.Topics = append(rule.topics, topic), append(rule.Topics, own)
	}
	return nil
}

// checkHasTopics refuses topics in an entry under the groups of a section that, by the file, has only queues.
func checkHasTopics(group, section config.Section) error {
	if topics := group.Get(topicsKey); topics.Given() && onlyRabbitMQ(section) {
		return fmt.Errorf("%s: this entry matches only RabbitMQ queues, which have no topics: "+
			"give the queue an entry of its own under groups, as in `- %s`", topics.Place, topicExample)
	}
	return nil
}

// onlyRabbitMQ takes a cluster's entry, or the top of the file.
func onlyRabbitMQ(section config.Section) bool {
	clusters := section.Get(clustersKey).Sections
	if section.Get(rabbitFlag).Given() {
		return !slices.ContainsFunc(clusters, func(c config.Section) bool { return c.Get(brokersFlag).Given() || c.Get(clientKey).Given() })
	}
	return len(clusters) > 0 && !slices.ContainsFunc(clusters, func(c config.Section) bool { return !c.Get(rabbitFlag).Given() })
}
