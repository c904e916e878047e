package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/kerberos"

	"github.com/headway/headway/internal/clientconfig/properties"
)

// gssapi logs in with a ticket, which it gets with a keytab or finds in a cache.
type gssapi struct {
	service string
	aliases bool // Whether a broker's name may be an alias for the one in its principal.
	lease   lease[*client.Client]
	asking  sync.Mutex // A client shuffles its list of KDCs in place at each request.
}

func (s *settings) kerberos() (Login, error) {
	if s.Has("sasl.username") && s.mechanism.Text == "" || s.module != "" && !strings.Contains(s.module, "Krb5") {
		return Login{}, errors.New("the credentials are not for Kerberos: " +
			"set sasl.mechanism to PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM")
	}
	service, inModule := s.Get("sasl.kerberos.service.name"), s.options.Get("serviceName").Text
	if service.Text != "" && inModule != "" && service.Bare() != inModule {
		return Login{}, service.Errorf("it differs from the JAAS option serviceName: remove one")
	}
	// These steer Java's own handling of tickets, and change nothing that a broker sees.
	harmless := []string{"storeKey", "doNotPrompt", "renewTGT", "renewTicket", "refreshKrb5Config", "client", "isInitiator", "debug"}
	for _, name := range harmless {
		s.options.Get(name)
	}
	useKeytab, keytabErr := s.options.Get("useKeyTab").Bool(s.options.Has("keyTab"))
	useCache, cacheErr := s.options.Get("useTicketCache").Bool(false)
	realms, err := s.readKrb5Conf()
	if err := cmp.Or(keytabErr, cacheErr, err); err != nil {
		return Login{}, err
	}
	m := &gssapi{service: cmp.Or(service.Bare(), inModule, "kafka")}
	m.aliases = strings.EqualFold(s.Get("client.dns.lookup").Bare(), "resolve_canonical_bootstrap_servers_only")
	principal := s.optionOr("principal", "sasl.kerberos.principal")
	var user string
	useKeytab = useKeytab || s.Has("sasl.kerberos.keytab")
	if useKeytab {
		user, err = m.useKeytab(s.keytabFile(realms), principal, realms)
	}
	if !useKeytab || useCache && errors.Is(err, os.ErrNotExist) {
		user, err = m.useCache(s.cacheFile(realms), principal, realms)
	}
	return Login{Mechanism: m, User: user}, err
}

func (s *settings) keytabFile(realms *krb5Conf) *properties.Value {
	file := s.optionOr("keyTab", "sasl.kerberos.keytab")
	if file.Text == "" {
		file = s.Variable("KRB5_KTNAME")
	}
	if file.Text == "" {
		file.Key, file.Place = "the default keytab", ""
	}
	return file.With(strings.TrimPrefix(cmp.Or(file.Text, realms.LibDefaults.DefaultKeytabName), "FILE:"))
}

func (s *settings) cacheFile(realms *krb5Conf) *properties.Value {
	file := s.options.Get("ticketCache")
	if file.Text == "" {
		file = s.Variable("KRB5CCNAME")
	}
	if file.Text == "" {
		file.Key, file.Place = "the default ticket cache", ""
	}
	name := cmp.Or(file.Text, realms.cacheName, "/tmp/krb5cc_%{uid}")
	return file.With(strings.ReplaceAll(strings.TrimPrefix(name, "FILE:"), "%{uid}", strconv.Itoa(os.Getuid())))
}

// unmarshal hides the library's errors, which quote the keys, and its panics on a short file.
func unmarshal(into interface{ Unmarshal([]byte) error }, data []byte) (ok bool) {
	defer func() { _ = recover() }()
	return into.Unmarshal(data) == nil
}

func (m *gssapi) useKeytab(file, principal *properties.Value, realms *krb5Conf) (user string, err error) {
	data, err := file.File()
	if err != nil {
		return "", err
	}
	keys := keytab.New()
	if !unmarshal(keys, data) || len(keys.Entries) == 0 {
		return "", file.Errorf("%s is not a keytab", file.Path())
	}
	name, realm, _ := strings.Cut(cmp.Or(principal.Bare(), keys.Entries[0].Principal.String()), "@")
	realm = cmp.Or(realm, realms.LibDefaults.DefaultRealm, keys.Entries[0].Principal.Realm)
	var held []int32
	for _, entry := range keys.Entries {
		if entry.Principal.String() == name+"@"+realm {
			held = append(held, entry.Key.KeyType)
		}
	}
	if held == nil {
		return "", principal.Errorf("%s has no key for this principal; its first is for %q",
			file.Path(), keys.Entries[0].Principal.String())
	}
	// The KDC answers in the first type that we offer, whether or not we hold such a key.
	defaults := &realms.LibDefaults
	defaults.DefaultTktEnctypeIDs = slices.DeleteFunc(slices.Clone(defaults.DefaultTktEnctypeIDs), func(id int32) bool {
		return !slices.Contains(held, id)
	})
	if len(defaults.DefaultTktEnctypeIDs) == 0 {
		return "", file.Errorf("%s has no key of a type that both krb5.conf and Headway allow: add an AES key", file.Path())
	}
	m.lease.fetch = func(context.Context) (*client.Client, time.Time, error) {
		// Active Directory does not answer the request for FAST as the library expects.
		return firstTicket(client.NewWithKeytab(name, realm, keys, realms.clone(), client.DisablePAFXFAST(true)))
	}
	user, _, _ = strings.Cut(name, "/")
	return user, nil
}

// firstTicket gets a ticket-granting ticket and returns a client that holds it.
// The library's Login would start a goroutine that renews it, with nobody to stop that.
func firstTicket(c *client.Client) (*client.Client, time.Time, error) {
	realm := c.Credentials.Realm()
	request, err := messages.NewASReqForTGT(realm, c.Config, c.Credentials.CName())
	if err != nil {
		return nil, time.Time{}, err
	}
	reply, err := c.ASExchange(realm, request, 0)
	if err != nil {
		return nil, time.Time{}, err
	}
	part := reply.DecryptedEncPart
	ticket := &credentials.Credential{Key: part.Key, AuthTime: part.AuthTime, StartTime: part.StartTime, EndTime: part.EndTime}
	ticket.Server.Realm, ticket.Server.PrincipalName = realm, request.ReqBody.SName
	ticket.Ticket, err = reply.Ticket.Marshal()
	if err != nil {
		return nil, time.Time{}, err
	}
	cache := &credentials.CCache{Credentials: []*credentials.Credential{ticket}}
	cache.DefaultPrincipal.Realm, cache.DefaultPrincipal.PrincipalName = realm, reply.CName
	c, err = client.NewFromCCache(cache, c.Config)
	return c, part.EndTime, err
}

var otherCache = regexp.MustCompile(`^[A-Z]{3,}:`)

func (m *gssapi) useCache(file, principal *properties.Value, realms *krb5Conf) (user string, err error) {
	const mend = "run `export KRB5CCNAME=FILE:/tmp/krb5cc_$(id -u); kinit`, or give a keytab"
	if otherCache.MatchString(file.Text) {
		return "", file.Errorf("Headway reads only a ticket cache that is a file: %s", mend)
	}
	data, err := file.File()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, mend)
	}
	cache := &credentials.CCache{}
	if !unmarshal(cache, data) {
		return "", file.Errorf("%s is not a ticket cache: %s", file.Path(), mend)
	}
	c, err := client.NewFromCCache(cache, realms.Config)
	i := slices.IndexFunc(cache.Credentials, func(ticket *credentials.Credential) bool {
		return ticket.Server.PrincipalName.PrincipalNameString() == "krbtgt/"+cache.DefaultPrincipal.Realm
	})
	if err != nil || i < 0 {
		return "", file.Errorf("%s holds no ticket-granting ticket: %s", file.Path(), mend)
	}
	name := cache.DefaultPrincipal.PrincipalName.PrincipalNameString()
	if wanted, _, _ := strings.Cut(principal.Bare(), "@"); wanted != "" && wanted != name {
		principal.Note(fmt.Sprintf("the ticket in %s is used, which is that of %q", file.Path(), name))
	}
	expiry, path := cache.Credentials[i].EndTime, file.Path()
	m.lease.fetch = func(context.Context) (*client.Client, time.Time, error) {
		if time.Now().After(expiry) {
			return nil, expiry, fmt.Errorf("the ticket in %s expired at %s: run kinit", path, expiry.Format(time.DateTime))
		}
		return c, expiry, nil
	}
	user, _, _ = strings.Cut(name, "/")
	return user, nil
}

func (*gssapi) Name() string { return "GSSAPI" }

// Authenticate returns when the context ends, though the library's calls to the KDC go on to their own timeouts.
func (m *gssapi) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	var session sasl.Session
	var first []byte
	done := make(chan error, 1)
	go func() {
		var err error
		session, first, err = m.authenticate(ctx, address)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	case err := <-done:
		return session, first, err
	}
}

func (m *gssapi) authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	c, err := m.lease.get(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot log in to Kerberos: %s", rootCause(err))
	}
	host, _, err := net.SplitHostPort(strings.ToLower(address))
	if err != nil {
		return nil, nil, err
	}
	m.asking.Lock()
	defer m.asking.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	mechanism := kerberos.Auth{Client: c, Service: m.service}.AsMechanism()
	session, first, err := mechanism.Authenticate(ctx, host)
	if err != nil && strings.Contains(err.Error(), "KDC_ERR_S_PRINCIPAL_UNKNOWN") {
		if name := m.fullName(ctx, host); name != host {
			session, first, err = mechanism.Authenticate(ctx, name)
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot get a Kerberos ticket for %s/%s: %s", m.service, host, rootCause(err))
	}
	return session, first, nil
}

var errorLayers = regexp.MustCompile(`^.*(KRB Error: \(\d+\)|_Error:|Exchange Error:) `)

// rootCause drops the layers that the library wraps around the cause of a failure.
func rootCause(err error) string { return errorLayers.ReplaceAllString(err.Error(), "") }

// fullName looks up an address, a short name or an alias, as Java does for a broker's principal.
func (m *gssapi) fullName(ctx context.Context, host string) string {
	var name string
	if net.ParseIP(host) != nil {
		if found, err := net.DefaultResolver.LookupAddr(ctx, host); err == nil && len(found) > 0 {
			name = found[0]
		}
	} else if m.aliases || !strings.Contains(host, ".") {
		found, err := net.DefaultResolver.LookupCNAME(ctx, host)
		if err == nil && (m.aliases || strings.HasPrefix(strings.ToLower(found), host+".")) {
			name = found
		}
	}
	return cmp.Or(strings.ToLower(strings.TrimSuffix(name, ".")), host)
}
