// Package urlopt reads lock URLs: scheme://user:password@host1,host2/path?option=value.
//
// Its errors wrap [holdfast.ErrInvalid] and never quote the URL, since a password with an
// unescaped "/", "?" or "#" can turn up in any part of it.
package urlopt

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-go/holdfast"
)

// The default session time, and the range that is accepted.
const (
	DefaultSession = 10 * time.Second
	minSession     = 100 * time.Millisecond
	maxSession     = 24 * time.Hour
)

// URL is a lock URL, with its parts unescaped.
type URL struct {
	Scheme         string // in lower case
	User, Password string
	Path           string // with its leading slash, or empty
	Whole          string // as given, but with Scheme, for clients that know it only in lower case

	hosts   string
	options url.Values // those not yet taken
	known   []string   // the options that were asked for
	secret  bool       // one of them was a password, and any other may be the rest of it
}

// Invalid returns an error about a URL.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: URL: %w", holdfast.ErrInvalid, fmt.Errorf(format, args...))
}

// Parse splits a URL that has one of the given schemes.
func Parse(raw string, schemes ...string) (*URL, error) {
	scheme, rest, ok := strings.Cut(raw, "://")
	scheme = strings.ToLower(scheme)
	if !ok || !slices.Contains(schemes, scheme) {
		return nil, Invalid("it must begin with %s://", strings.Join(schemes, ":// or "))
	}
	// Package url takes only one host, so the list is cut out first.
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndex(rest[:end], "@") + 1
	parsed, err := url.Parse(scheme + "://" + rest[:start] + "host" + rest[end:])
	if err != nil || strings.Contains(raw, "#") || end > 0 && strings.Contains(rest[end:], "@") {
		return nil, Invalid("it is malformed; write any of @ / ? # %% or a space in a password or option as %%XX")
	}
	options, err := url.ParseQuery(strings.ReplaceAll(parsed.RawQuery, "+", "%2B")) // in a password it is no space
	if err != nil {
		return nil, Invalid("its options are malformed")
	}
	for _, values := range options {
		if len(values) > 1 {
			return nil, Invalid("an option is given twice")
		}
	}
	password, _ := parsed.User.Password()
	return &URL{
		Scheme: scheme, User: parsed.User.Username(), Password: password, Path: parsed.Path, Whole: scheme + "://" + rest,
		hosts: rest[start:end], options: options,
	}, nil
}

// Hosts returns at least one address as host:port.
func (u *URL) Hosts(defaultPort string) ([]string, error) {
	var addrs []string
	for addr := range strings.SplitSeq(u.hosts, ",") {
		if !strings.Contains(addr, ":") || strings.HasSuffix(addr, "]") {
			addr += ":" + defaultPort
		}
		host, port, err := net.SplitHostPort(addr)
		if n, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || n == 0 || host == "" {
			return nil, Invalid("each server must be host or host:port, with a port from 1 to 65535")
		}
		addrs = append(addrs, addr)
	}
	return addrs, nil
}

// HasHost reports whether anything stands between the credentials and the path.
func (u *URL) HasHost() bool { return u.hosts != "" }

// Take removes an option and returns its value, or "" if it is absent.
func (u *URL) Take(name string) string {
	u.known = append(u.known, name)
	value := u.options.Get(name)
	u.options.Del(name)
	return value
}

// Session takes the option "session". Without it, the result is [SessionTime] of fallback.
func (u *URL) Session(fallback time.Duration) (time.Duration, error) {
	text := u.Take("session")
	if text == "" {
		return SessionTime(fallback)
	}
	d, err := time.ParseDuration(text)
	if err != nil || d == 0 {
		return 0, Invalid("session must be a duration such as 10s")
	}
	return SessionTime(d)
}

// SessionTime checks a session time. Zero means the default.
func SessionTime(d time.Duration) (time.Duration, error) {
	d = cmp.Or(d, DefaultSession)
	if d < minSession || d > maxSession {
		return 0, fmt.Errorf("%w: session time %v is not between %v and %v", holdfast.ErrInvalid, d, minSession, maxSession)
	}
	return d, nil
}

// TLS takes the options "ca", "cert" and "key", which name PEM files, and applies them to a copy of
// base, which may be nil. If secure is false and base is nil it returns nil, and refuses those options.
func (u *URL) TLS(secure bool, base *tls.Config) (*tls.Config, error) {
	ca, cert, key := u.Take("ca"), u.Take("cert"), u.Take("key")
	if !secure && base == nil {
		if ca+cert+key != "" {
			return nil, Invalid("ca, cert and key need the TLS form of %s://", u.Scheme)
		}
		return nil, nil
	}
	config := cmp.Or(base.Clone(), &tls.Config{})
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, Invalid("ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, Invalid("ca: no PEM certificate in %s", ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return nil, Invalid("cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// TakePassword is Take for an option that no error may show any part of.
func (u *URL) TakePassword(name string) string {
	u.secret = u.secret || u.options.Has(name)
	return u.Take(name)
}

// Done refuses any option that has not been taken.
func (u *URL) Done() error {
	for name := range u.options {
		if u.secret {
			return Invalid("an option is unknown, or a password has an & that is not written as %%26; %s:// takes %s", u.Scheme, strings.Join(u.known, ", "))
		}
		return Invalid("unknown option %q; %s:// takes %s", name, u.Scheme, strings.Join(u.known, ", "))
	}
	return nil
}
