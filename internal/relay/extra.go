package relay

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/time/rate"

	"github.com/headway/headway/internal/textfile"
)

const (
	// rereadAfter lets a token in a file be rotated.
	rereadAfter = 5 * time.Second
	// longestReread is how long calls wait for that, since a network volume may hang.
	longestReread = time.Second
)

var reference = regexp.MustCompile(`\$\{([^}]*)\}`)

// extraHeaders are those that the user adds to every request. Their values are
// secrets, so no error repeats one.
type extraHeaders struct {
	templates    http.Header
	otherSecrets []string
	getenv       func(string) string
	log          *slog.Logger
	slowRead     rate.Sometimes

	mu     sync.Mutex
	filled filledHeaders
	readAt time.Time
	// reading is closed when the files have been read again, and is nil between reads.
	reading chan struct{}
}

type filledHeaders struct {
	header  http.Header
	secrets *secrets
}

func newExtraHeaders(typed, otherSecrets []string, getenv func(string) string, log *slog.Logger) (*extraHeaders, error) {
	e := &extraHeaders{templates: http.Header{}, otherSecrets: otherSecrets, getenv: getenv, log: log, readAt: time.Now()}
	e.slowRead.Interval = time.Minute
	for i, line := range typed {
		name, value, found := strings.Cut(line, ":")
		name = http.CanonicalHeaderKey(strings.TrimSpace(name))
		switch {
		case !found || !httpguts.ValidHeaderFieldName(name):
			return nil, fmt.Errorf("header %d: write 'Name: value'", i+1)
		case reserved(name):
			return nil, fmt.Errorf("header %s: the relay sets it", name)
		case strings.TrimSpace(value) == "":
			return nil, fmt.Errorf("header %s has no value: if the shell took it, put the header in single quotes", name)
		}
		e.templates.Add(name, strings.TrimSpace(value))
	}
	var err error
	e.filled, err = e.fill()
	return e, err
}

func (e *extraHeaders) has(name string) bool { return e.templates[name] != nil }

// addTo returns what hides the values that it added.
func (e *extraHeaders) addTo(header http.Header) *secrets {
	filled := e.current()
	maps.Copy(header, filled.header)
	return filled.secrets
}

func (e *extraHeaders) current() filledHeaders {
	if len(e.templates) == 0 {
		return e.filled
	}
	e.mu.Lock()
	if e.reading == nil && time.Since(e.readAt) > rereadAfter {
		e.reading, e.readAt = make(chan struct{}), time.Now()
		go e.reread()
	}
	reading, until := e.reading, e.readAt.Add(longestReread)
	e.mu.Unlock()
	if reading != nil {
		select {
		case <-reading:
		case <-time.After(time.Until(until)):
			e.slowRead.Do(func() { e.log.Warn("a header keeps its last value, because reading its file hangs") })
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.filled
}

func (e *extraHeaders) reread() {
	filled, err := e.fill()
	if err != nil {
		e.log.Warn("a header keeps its last value", "error", err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil {
		e.filled = filled
	}
	close(e.reading)
	e.reading = nil
}

func (e *extraHeaders) fill() (filledHeaders, error) {
	header := http.Header{}
	values := slices.Clone(e.otherSecrets)
	for name, templates := range e.templates {
		for _, template := range templates {
			var failure error
			value := reference.ReplaceAllStringFunc(template, func(ref string) string {
				text, err := e.lookUp(ref[len("${") : len(ref)-len("}")])
				failure = cmp.Or(failure, err)
				values = append(values, text)
				return text
			})
			if failure == nil && !httpguts.ValidHeaderFieldValue(value) {
				failure = errors.New("its value has a line break or a control character")
			}
			if failure != nil {
				return filledHeaders{}, fmt.Errorf("header %s: %w", name, failure)
			}
			header[name] = slices.Clip(append(header[name], value))
			values = append(values, strings.Fields(value)...)
		}
	}
	return filledHeaders{header, newSecrets(values)}, nil
}

func (e *extraHeaders) lookUp(ref string) (string, error) {
	var value string
	switch kind, name, _ := strings.Cut(ref, ":"); kind {
	case "env":
		value = e.getenv(name)
	case "file":
		text, err := textfile.Read(name)
		if err != nil {
			return "", fmt.Errorf("cannot read ${%s}: %w", ref, err)
		}
		value = text
	default:
		return "", errors.New("write ${env:NAME} or ${file:PATH}")
	}
	value = strings.TrimSpace(value)
	if value == "" {
		return "", fmt.Errorf("${%s} is empty", ref)
	}
	return value, nil
}
