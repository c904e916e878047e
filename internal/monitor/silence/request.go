package silence

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

// The limits, which docs/teams.md states.
const (
	shortest, longest = time.Second, 30 * 24 * time.Hour
	// LongestComment is in characters, and LargestBody, of a request, in bytes.
	LongestComment = 500
	LargestBody    = 16 << 10
	// Most is how many may be in force.
	Most = 1000
)

// Request asks for a silence, in the words that were typed.
type Request struct {
	// Group is nil if none was named, since a group's name can be empty.
	Group    *string `json:"group"`
	Cluster  string  `json:"cluster"`
	Vhost    string  `json:"vhost"`
	Duration string  `json:"duration"`
	Comment  string  `json:"comment"`
	Author   string  `json:"-"`
}

// Receipt is the silence that was added or ended, with what its asker should know.
type Receipt struct {
	Silence
	Warnings []string `json:"warnings,omitempty"`
}

// RefusedError says why nothing was changed, and which HTTP status means that.
type RefusedError struct {
	Status int
	Why    string
}

func (r RefusedError) Error() string { return r.Why }

// Refuse returns a [RefusedError].
func Refuse(status int, format string, args ...any) error {
	return RefusedError{status, fmt.Sprintf(format, args...)}
}

// Unreadable is the refusal of a body that could not be read, if it had a limit of LargestBody.
func Unreadable(why error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](why); tooLarge {
		return Refuse(http.StatusRequestEntityTooLarge, "the request is larger than %s", human.Bytes(LargestBody))
	}
	return Refuse(http.StatusBadRequest, "the request cannot be read: %v", why)
}

// Begin checks the duration and the comment, and gives them an ID that no other copy of the monitor will choose.
func (r *Request) Begin(now time.Time) (report.Silence, error) {
	const idLength = 16 // 80 bits.
	comment := strings.Join(strings.Fields(strings.ToValidUTF8(r.Comment, "\uFFFD")), " ")
	lasts, err := human.ParseDuration(r.Duration)
	var why string
	switch length := utf8.RuneCountInString(comment); {
	case strings.TrimSpace(r.Duration) == "":
		why = "a silence needs a duration, such as 90m, 2h or 1d"
	case err != nil:
		why = "duration: " + err.Error()
	case lasts < shortest || lasts > longest:
		why = fmt.Sprintf("a silence lasts from %s to %s; to quiet a group for good, give it \"alerts: none\" in the --config file",
			human.Duration(shortest), human.Duration(longest))
	case length == 0:
		why = "a silence needs a comment, which tells others why"
	case length > LongestComment:
		why = fmt.Sprintf("the comment has %d characters, and may have %d", length, LongestComment)
	case strings.ContainsFunc(comment, unicode.IsControl):
		why = "the comment holds a control character: write plain text"
	default:
		now = now.UTC().Truncate(time.Millisecond)
		id := strings.ToLower(rand.Text()[:idLength])
		return report.Silence{ID: id, StartedAt: now, EndsAt: now.Add(lasts), Comment: comment, Author: r.Author}, nil
	}
	return report.Silence{}, RefusedError{http.StatusBadRequest, why}
}

type permitKey struct{}

type permit struct {
	author  string
	refusal error
}

// WithPermit says whether a request may add and end silences, and as whom. The author may be empty.
func WithPermit(ctx context.Context, author string, refusal error) context.Context {
	return context.WithValue(ctx, permitKey{}, permit{author, refusal})
}

// Permit returns what WithPermit said. A request of which nothing was said is refused.
func Permit(ctx context.Context) (author string, refusal error) {
	p, given := ctx.Value(permitKey{}).(permit)
	if !given {
		return "", Refuse(http.StatusForbidden, "this server only reads: to add and end silences, start serve with --allow-silences")
	}
	return p.author, p.refusal
}
