package target

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/textfile"
)

const (
	ownersKey  = "owners"
	webhookKey = "webhook"

	mostOwners = 1000
)

var (
	validOwner = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN ._-]{0,63}$`)
	reference  = regexp.MustCompile(`\$\{[^}]*\}?`)
)

// ownersIn returns the entries under owners. No error quotes what may be a webhook's URL in the wrong place.
func ownersIn(top config.Section) ([]config.Setting, error) {
	listed := top.Get(ownersKey)
	if len(listed.Values) > 0 || len(listed.Sections) > 1 {
		return nil, fmt.Errorf("%s: owners takes no list: indent `payments: {webhook: URL}` under it, with no dash", listed.Place)
	}
	if len(listed.Sections) == 0 {
		return nil, nil
	}
	owners := listed.Sections[0].Settings
	if len(owners) > mostOwners {
		return nil, fmt.Errorf("%s: this is past the limit of %d owners", owners[mostOwners].Place, mostOwners)
	}
	for _, owner := range owners {
		if !validOwner.MatchString(owner.Key) {
			return nil, fmt.Errorf("%s: name an owner with up to 64 letters, digits, spaces, dots, dashes and underscores", owner.Place)
		}
		if len(owner.Values) > 0 || len(owner.Sections) > 1 {
			return nil, fmt.Errorf("%s: write an owner as `payments: {webhook: URL}`, or as `payments: {}` for no webhook", owner.Place)
		}
		for _, section := range owner.Sections {
			if err := section.Allow([]string{webhookKey}); err != nil {
				return nil, err
			}
		}
	}
	return owners, nil
}

// readOwners reads the webhooks only for a command that posts to them, since they may be out of other users' reach.
func (r *Resolver) readOwners(top config.Section) error {
	owners, err := ownersIn(top)
	if err != nil || !r.command.Serves {
		return err
	}
	r.webhooks = map[string]string{}
	for _, owner := range owners {
		if len(owner.Sections) == 0 || len(owner.Sections[0].Settings) == 0 {
			continue
		}
		webhook := owner.Sections[0].Get(webhookKey)
		if r.webhooks[owner.Key], err = r.webhookURL(webhook); err != nil {
			return fmt.Errorf("%s: the webhook of %s: %w", webhook.Place, owner.Key, err)
		}
	}
	return nil
}

// webhookURL refuses an empty one, as a failed template leaves it, since the owner would hear nothing.
func (r *Resolver) webhookURL(webhook config.Setting) (string, error) {
	if len(webhook.Values) != 1 || len(webhook.Sections) > 0 {
		return "", errors.New("give one URL, in quotes, or remove the key")
	}
	return r.ReceiverURL(webhook.Values[0])
}

// ReceiverURL fills in the variables and files that the URL of an alerts' receiver refers to, and checks it. An error never quotes it.
func (r *Resolver) ReceiverURL(typed string) (string, error) {
	var failure error
	address := reference.ReplaceAllStringFunc(typed, func(ref string) string {
		text, err := r.lookUp(ref)
		failure = cmp.Or(failure, err)
		return text
	})
	if failure == nil && strings.Contains(strings.ReplaceAll(address, " ", ""), ",http") {
		failure = errors.New("it holds several URLs: give one in each place")
	}
	return address, cmp.Or(failure, alert.CheckURL(address))
}

func (r *Resolver) lookUp(ref string) (text string, err error) {
	inner, closed := strings.CutSuffix(strings.TrimPrefix(ref, "${"), "}")
	switch kind, name, _ := strings.Cut(inner, ":"); {
	case !closed || name == "" || strings.Contains(name, "://") || (kind != "env" && kind != "file"):
		return "", errors.New("write ${env:NAME} or ${file:PATH}")
	case kind == "env":
		text = r.getenv(name)
	default:
		if !filepath.IsAbs(name) && !strings.HasPrefix(name, "~/") {
			name = filepath.Join(filepath.Dir(r.own.configFile), name)
		}
		if text, err = textfile.Read(name); err != nil {
			return "", fmt.Errorf("cannot read %s: %w", ref, err)
		}
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", fmt.Errorf("%s is empty: put the URL there", ref)
	}
	return text, nil
}
