package login

import (
	"cmp"
	"errors"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"

	"github.com/headway/headway/internal/clientconfig/properties"
)

const maxKrb5Files = 100 // With those that are included.

// krb5Conf is what a client needs of krb5.conf. The library's own reader follows
// no include, and refuses values that stock files have.
type krb5Conf struct {
	*config.Config
	cacheName string
	defaults  map[string]string
	files     int
}

func (s *settings) readKrb5Conf() (*krb5Conf, error) {
	c := &krb5Conf{Config: config.New(), defaults: map[string]string{}}
	realm, kdcs := s.SystemProperty("java.security.krb5.realm").Text, s.SystemProperty("java.security.krb5.kdc").Text
	if realm != "" && kdcs != "" {
		c.defaults["default_realm"] = realm
		for kdc := range strings.SplitSeq(kdcs, ":") {
			c.addKDC(realm, kdc)
		}
	}
	// Where both are set, each dialect follows its own.
	source, variable := s.SystemProperty("java.security.krb5.conf"), s.Variable("KRB5_CONFIG")
	if source.Text == "" || s.module == "" && variable.Text != "" {
		source = variable
	}
	var missing error
	for _, path := range filepath.SplitList(cmp.Or(source.Text, "/etc/krb5.conf")) {
		if err := c.read(source.With(path), s.Inputs()); errors.Is(err, os.ErrNotExist) {
			missing = err
		} else if err != nil {
			return nil, err
		}
	}
	// With no file at all, DNS may still know the KDCs.
	if c.files == 0 && source.Text != "" {
		return nil, missing
	}
	c.applyDefaults()
	return c, nil
}

func (c *krb5Conf) clone() *config.Config {
	other := *c.Config
	other.Realms = slices.Clone(c.Realms)
	for i, realm := range c.Realms {
		other.Realms[i].KDC = slices.Clone(realm.KDC)
	}
	return &other
}

var includedName = regexp.MustCompile(`^[\w-]+$|^[^.].*\.conf$`)

func (c *krb5Conf) read(file *properties.Value, in *properties.Inputs) error {
	text, err := file.FileASCII()
	if err != nil {
		return err
	}
	c.files++
	if c.files > maxKrb5Files {
		return file.Errorf("krb5.conf includes more than %d files, or itself", maxKrb5Files)
	}
	var section, block string
	depth := 0
	for line := range strings.Lines(text) {
		words := strings.Fields(strings.Replace(line, "=", " = ", 1))
		switch {
		case len(words) == 0 || strings.ContainsAny(words[0][:1], "#;"):
		case words[0][0] == '[':
			section, depth = strings.ToLower(strings.Trim(words[0], "[]*")), 0
		case words[0][0] == '}':
			depth = max(0, depth-1)
		case len(words) == 2 && strings.HasPrefix(words[0], "include"):
			if err := c.include(words[0], file.With(words[1]), in); err != nil {
				return err
			}
		case words[len(words)-1] == "{":
			depth++
			if depth == 1 && len(words) > 1 {
				block = words[0]
			}
		case len(words) == 2 && words[1] == "=": // The brace is on the next line.
			block = words[0]
		case len(words) > 2 && words[1] == "=":
			c.set(section, block, depth, words[0], words[2:])
		}
	}
	return nil
}

// include passes over what is missing or not ours to read, as are some files of sssd.
func (c *krb5Conf) include(directive string, target *properties.Value, in *properties.Inputs) error {
	paths := []string{target.Text}
	if directive == "includedir" {
		paths = slices.DeleteFunc(slices.Clone(in.Folder(target.Text)), func(path string) bool {
			return !includedName.MatchString(filepath.Base(path))
		})
	}
	for _, path := range paths {
		if err := c.read(target.With(path), in); err != nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, os.ErrPermission) {
			return err
		}
	}
	return nil
}

// set lets the first value win, as MIT's library does.
func (c *krb5Conf) set(section, block string, depth int, key string, words []string) {
	key, first := strings.ToLower(key), strings.Trim(words[0], `"`)
	switch {
	case section == "libdefaults" && depth == 0:
		if strings.HasSuffix(key, "_enctypes") {
			first = strings.Join(words, " ")
		}
		c.defaults[key] = cmp.Or(c.defaults[key], first)
	case section == "domain_realm" && depth == 0:
		c.DomainRealm[key] = cmp.Or(c.DomainRealm[key], first)
	case section == "realms" && depth == 1 && key == "kdc":
		c.addKDC(block, first)
	}
}

func (c *krb5Conf) addKDC(realm, address string) {
	address = strings.TrimPrefix(strings.TrimPrefix(address, "tcp/"), "udp/")
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(strings.Trim(address, "[]"), "88")
	}
	if n := len(c.Realms); n == 0 || c.Realms[n-1].Realm != realm {
		c.Realms = append(c.Realms, config.Realm{Realm: realm})
	}
	last := &c.Realms[len(c.Realms)-1]
	last.KDC = append(last.KDC, address)
}

func (c *krb5Conf) applyDefaults() {
	d := &c.LibDefaults
	d.DefaultRealm = c.defaults["default_realm"]
	d.DefaultKeytabName = cmp.Or(c.defaults["default_keytab_name"], d.DefaultKeytabName)
	d.DNSLookupKDC = !slices.Contains([]string{"false", "no", "n", "off", "0", "nil"}, strings.ToLower(c.defaults["dns_lookup_kdc"]))
	if limit, err := strconv.Atoi(c.defaults["udp_preference_limit"]); err == nil {
		d.UDPPreferenceLimit = max(1, limit)
	}
	d.DefaultTktEnctypeIDs = enctypes(cmp.Or(c.defaults["default_tkt_enctypes"], c.defaults["permitted_enctypes"]))
	d.DefaultTGSEnctypeIDs = enctypes(cmp.Or(c.defaults["default_tgs_enctypes"], c.defaults["permitted_enctypes"]))
	// Java knows only files, and uses the usual one whatever else is named.
	if name := strings.TrimPrefix(c.defaults["default_ccache_name"], "FILE:"); !otherCache.MatchString(name) {
		c.cacheName = name
	}
}

var enctypeFamilies = map[string][]int32{
	"default": {
		etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA384_192,
		etypeID.AES128_CTS_HMAC_SHA256_128, etypeID.DES3_CBC_SHA1_KD, etypeID.RC4_HMAC,
	},
	"aes": {
		etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA384_192,
		etypeID.AES128_CTS_HMAC_SHA256_128,
	},
	"des3": {etypeID.DES3_CBC_SHA1_KD},
	"rc4":  {etypeID.RC4_HMAC},
}

func enctypes(list string) []int32 {
	var ids []int32
	for word := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(cmp.Or(list, "default"), ",", " "))) {
		name := strings.TrimLeft(word, "+-")
		named, ok := enctypeFamilies[name]
		if !ok {
			named = []int32{etypeID.EtypeSupported(name)}
		}
		for _, id := range named {
			if word[0] == '-' {
				ids = slices.DeleteFunc(ids, func(other int32) bool { return other == id })
			} else if id != 0 && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}
