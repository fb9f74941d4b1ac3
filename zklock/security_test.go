package zklock

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/internal/servers"
	"github.com/holdfast-go/holdfast/internal/testenv"
	"github.com/holdfast-go/holdfast/internal/zk"
)

func TestCredentialsMakeNodesPrivateAcrossReconnections(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	proxy := testenv.Proxy(t, s.server.Addr())
	owner := s.openAt("me:secret@"+proxy.Addr(), "")
	lease := s.hold(owner, "a")
	for _, stranger := range []string{"", "me:guess@"} {
		locker := s.openAt(stranger+s.server.Addr(), "")
		_, err := locker.TryAcquire(t.Context(), "a")
		s.wantError(err, zk.ErrNoAuth, "permission denied")
		s.wantError(locker.Break(t.Context(), "a", 0), zk.ErrNoAuth, "")
		_, err = locker.List(t.Context(), "")
		s.wantError(err, zk.ErrNoAuth, "")
	}
	waiter := s.queueUp(s.openAt("me:secret@"+s.server.Addr(), ""), "a")
	proxy.Reset()
	s.must(lease.Release(t.Context()))
	waiter()
}

func TestAWaiterNeedNotBeAbleToReadTheHolder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.create("/a", "", zk.Persistent)
	lease := s.hold(s.openAt("me:secret@"+s.server.Addr(), ""), "a")
	waiter := s.queueUp(s.open(""), "a")
	s.eventually("the waiter has settled", func() bool {
		found, err := leftovers(t.Context(), s.server, s.root)
		return err == nil && len(found) >= 4 // two nodes, each watched by its owner
	})
	s.must(lease.Release(t.Context()))
	waiter()
}

func TestAnOpenACLLetsOthersIn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.hold(s.openAt("me:secret@"+s.server.Addr(), "acl=open"), "a")
	_, err := s.open("").TryAcquire(t.Context(), "a")
	s.wantError(err, holdfast.ErrHeld, "")
}

// selfSigned writes a key and its certificate into one file, and the certificate alone into another.
func selfSigned(t *testing.T, name string) (pair, certificate string) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	pair, certificate = filepath.Join(t.TempDir(), "pair.pem"), filepath.Join(t.TempDir(), "certificate.pem")
	check(os.WriteFile(pair, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), public...), 0o600))
	check(os.WriteFile(certificate, public, 0o600))
	return pair, certificate
}

func TestTLSWithClientCertificates(t *testing.T) {
	t.Parallel()
	serverPair, serverCertificate := selfSigned(t, "server")
	clientPair, clientCertificate := selfSigned(t, "client")
	port, err := servers.ReservePort()
	if err != nil {
		t.Fatal(err)
	}
	defer port.Release()
	s := siteOn(t, testenv.StartZooKeeper(t, servers.ZooKeeperOptions{Config: []string{
		"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
		"secureClientPortAddress=127.0.0.1", "secureClientPort=" + port.String(), "ssl.clientAuth=need",
		"ssl.keyStore.location=" + filepath.ToSlash(serverPair), "ssl.trustStore.location=" + filepath.ToSlash(clientCertificate),
	}}))
	address := port.Addr() + s.root
	trust, identity := "&ca="+url.QueryEscape(serverCertificate), "&cert="+url.QueryEscape(clientPair)

	var locker *holdfast.Locker
	s.eventually("the secure port answers", func() bool { // it opens after the plain one
		locker, err = Open(t.Context(), "zks://"+address+"?acl=creator"+trust+identity, nil)
		return err == nil
	})
	defer locker.Close()
	s.hold(locker, "a")
	_, err = s.open("").TryAcquire(t.Context(), "a")
	s.wantError(err, zk.ErrNoAuth, "")

	for url, cause := range map[string]string{
		"zks://" + address + "?" + identity: "certificate",
		"zks://" + address + "?" + trust:    "certificate",
		"zk://" + address:                   "TLS",
	} {
		_, err := Open(t.Context(), url, nil)
		s.wantError(err, holdfast.ErrUnavailable, cause)
	}
}

func TestAServerThatDemandsSASLIsAClearError(t *testing.T) {
	t.Parallel()
	server := testenv.StartZooKeeper(t, servers.ZooKeeperOptions{Config: []string{
		"sessionRequireClientSASLAuth=true", "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
	}})
	for _, credentials := range []string{"", "me:secret@"} {
		_, err := Open(t.Context(), "zk://"+credentials+server.Addr(), nil)
		(&site{T: t}).wantError(err, zk.ErrSASL, "SASL")
	}
}
