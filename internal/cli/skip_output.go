package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/longjson"
	"github.com/headway/headway/internal/monitor/terminal"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/skip"
)

// skipResult is what a skip or an undo found and did. What it did not get as far
// as is nil or empty.
type skipResult struct {
	Group     string         `json:"group"`
	Topic     string         `json:"topic,omitempty"`
	Partition *int32         `json:"partition,omitempty"`
	Record    *skippedRecord `json:"record,omitempty"`
	From      *int64         `json:"from,omitempty"`
	To        *int64         `json:"to,omitempty"`
	Repeated  int64          `json:"repeated,omitempty"`
	Executed  bool           `json:"executed"`
	Command   string         `json:"command,omitempty"`
	Saved     *savedRecord   `json:"saved,omitempty"`
	Undo      string         `json:"undo,omitempty"`
	Failure   *skip.Error    `json:"failure,omitempty"`
}

// skippedRecord has its bytes escaped as names are.
type skippedRecord struct {
	Offset    int64           `json:"offset"`
	Timestamp *time.Time      `json:"timestamp"`
	Key       *string         `json:"key"`
	Value     *string         `json:"value"`
	Headers   []skippedHeader `json:"headers"`
}

type skippedHeader struct {
	Key   string  `json:"key"`
	Value *string `json:"value"`
}

type savedRecord struct {
	File      string `json:"file,omitempty"`
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	Offset    *int64 `json:"offset,omitempty"`
}

func (r *skipResult) describe(plan *skip.Plan, document *longjson.Document) {
	escape := func(data []byte) *string { return document.Text(data, names.Escape) }
	r.Topic, r.Partition = plan.Topic, &plan.Partition
	r.From, r.To, r.Repeated = &plan.From.Offset, &plan.To.Offset, plan.Repeated
	r.Record = &skippedRecord{
		Offset: plan.Record.Offset, Timestamp: timeOrNull(plan.Record.Timestamp),
		Key: escape(plan.Record.Key), Value: escape(plan.Record.Value), Headers: []skippedHeader{},
	}
	for _, h := range plan.Record.Headers {
		r.Record.Headers = append(r.Record.Headers, skippedHeader{*escape([]byte(h.Key)), escape(h.Value)})
	}
}

func savedAt(receipt *skip.Receipt) *savedRecord {
	switch {
	case receipt == nil:
		return nil
	case receipt.File != "":
		return &savedRecord{File: names.Escape(receipt.File)}
	default:
		return &savedRecord{Topic: receipt.Topic, Partition: &receipt.Partition, Offset: &receipt.Offset}
	}
}

// showPlan comes before anything is changed, so that Ctrl-C can still stop it.
func (s *skipCommand) showPlan(plan *skip.Plan) error {
	if s.json {
		return nil
	}
	page := s.screen(s.Stdout).Page()
	page.Say(fmt.Sprintf("The next record for %s is %s/%d at offset %d:",
		names.Escape(plan.Group), plan.Topic, plan.Partition, plan.Record.Offset))
	layOutBlocker(page, plan.Record)
	page.Break()
	if before := plan.Record.Offset - plan.From.Offset; before > 0 {
		page.Say(fmt.Sprintf("The commit is %s before it, with only markers, gaps, aborted or finished records in between.",
			human.Plural(before, "offset")))
	}
	if plan.Finished > 0 {
		page.Say(fmt.Sprintf("The consumer has finished %s after it, and a skip keeps that.", human.Plural(plan.Finished, "offset")))
	}
	if plan.Stretch > 0 {
		page.Say(fmt.Sprintf("Tenants are left behind in %s after it. A skip keeps what the others have finished there.",
			human.Plural(plan.Stretch, "offset")))
	}
	if plan.To.Offset < plan.Record.Offset {
		page.Say("A tenant is catching up, so the commit stays before the record, and its note marks the record as finished.")
	}
	if plan.Repeated > 0 {
		page.Say(fmt.Sprintf("This skip cannot keep all that the consumer has finished: up to %s will be handled again. "+
			"To avoid that, run the consumer until it commits, and then skip.", human.Plural(plan.Repeated, "offset")))
	}
	if !plan.KnownToFail {
		page.Say("Kafka does not say which record a consumer fails on. Check that its log names this offset, and not a later one.")
	}
	if plan.ForeignMetadata {
		page.Say("The commit has metadata from its client. A skip clears that, and an undo restores it.")
	}
	page.Break()
	return s.print(page.String())
}

func layOutBlocker(page *terminal.Page, record *kgo.Record) {
	const mostHeaders = 10
	if record.Timestamp.UnixMilli() >= 0 {
		page.Field("written", record.Timestamp.UTC().Format(time.DateTime+" MST"))
	}
	page.Field("key", excerpt(record.Key))
	page.Field("value", excerpt(record.Value))
	for _, h := range record.Headers[:min(len(record.Headers), mostHeaders)] {
		page.Field("header", excerpt([]byte(h.Key))+": "+excerpt(h.Value))
	}
	if more := len(record.Headers) - mostHeaders; more > 0 {
		page.Field("", human.Plural(more, "more header")+"; --json shows all")
	}
}

// excerpt quotes as much of some data as is worth reading on a screen.
func excerpt(data []byte) string {
	const longest = 512
	switch {
	case data == nil:
		return "(none)"
	case len(data) > longest:
		return fmt.Sprintf("'%s'... (%s; --json shows all)", names.Escape(string(data[:longest])), human.Bytes(int64(len(data))))
	default:
		return "'" + names.Escape(string(data)) + "'"
	}
}

// conclude writes the result, and the failure that cut it short, if any.
func (s *skipCommand) conclude(result *skipResult, failure error) (err error) {
	if failure != nil && !errors.As(failure, &result.Failure) {
		return unfinishedError{failure}
	}
	if s.json {
		err = s.printRecordJSON(s.document, result)
	} else {
		err = s.print(s.layOut(result).String())
	}
	page := s.screen(s.Stderr).Page()
	if result.Failure != nil {
		s.exit = exitCouldNotTell
		page.Error(result.Failure.Message, result.Failure.Fix)
	}
	if err != nil && result.Undo != "" {
		page.Say("To undo the skip:")
		page.Command(result.Undo)
	}
	s.log(page.String())
	return err
}

func (s *skipCommand) layOut(r *skipResult) *terminal.Page {
	page := s.screen(s.Stdout).Page()
	switch {
	case r.Saved == nil:
	case r.Saved.File != "":
		page.Say("Saved it to " + r.Saved.File + ".")
	default:
		page.Say(fmt.Sprintf("Saved it to %s/%d at offset %d, from where headway dlq replay can send it again.",
			r.Saved.Topic, *r.Saved.Partition, *r.Saved.Offset))
	}
	switch {
	case r.Command != "" && r.Record != nil:
		page.Say(fmt.Sprintf("This is a preview: nothing has changed. To save the record and move the commit from %d to %d:",
			*r.From, *r.To))
		page.Command(r.Command)
	case r.Command != "":
		page.Say(fmt.Sprintf("This is a preview: nothing has changed. To move the commit back from %d to %d:", *r.From, *r.To))
		page.Command(r.Command)
	case r.Executed && r.Record != nil:
		page.Say(fmt.Sprintf("Skipped offset %d: the commit has moved from %d to %d. Start the consumers again.",
			r.Record.Offset, *r.From, *r.To))
		page.Break()
		page.Say("To undo it before they start:")
		page.Command(r.Undo)
	case r.Executed:
		page.Say(fmt.Sprintf("Moved the commit of %s on %s/%d back from %d to %d. The saved copy of the record stays where it is.",
			r.Group, r.Topic, *r.Partition, *r.From, *r.To))
	case r.Undo != "":
		page.Say("If the commit did move, this undoes it:")
		page.Command(r.Undo)
	}
	return page
}
