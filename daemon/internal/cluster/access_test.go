package cluster

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
)

func TestParseURLs(t *testing.T) {
	for list, want := range map[string]string{
		"host": "nats://host", "tls://[::1]:4222/, ws://b:80": "tls://[::1]:4222,ws://b:80",
	} {
		if got, err := ParseURLs(list); got != want || err != nil {
			t.Errorf("%s: got %+v, %v; want %+v", list, got, err, want)
		}
	}
	for _, list := range []string{
		"", "http://u:hunter2@host", "nats://u:hunter2", "nats://u:hunter2@",
		"nats://u:1/hunter2@host", "nats://u:1?hunter2@host",
		"nats://hunter2#@host", "nats://hunter2,x@host", "nats://u:hunter2%@host",
		"nats://u:hunter2@a", "hunter2@host:1",
	} {
		if access, err := ParseURLs(list); err == nil || strings.Contains(fmt.Sprint(access, err), "hunter2") {
			t.Errorf("%s: got %+v, %v", list, access, err)
		}
	}
}

// authority is a self-signed certificate for 127.0.0.1, good for either end.
func authority(t *testing.T) (certificate, key string) {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}},
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = rand.Text()
	signed := must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))
	return writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		writeFile(t, pem.EncodeToMemory(&pem.Block{
			Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private)),
		}))
}

func signJWT(issuer, subject nkeys.KeyPair, claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	text := encode([]byte(`{"typ":"JWT","alg":"ed25519-nkey"}`)) + "." +
		encode(fmt.Appendf(nil, `{"iat":1,"iss":%q,"sub":%q,"nats":{"version":2,%s}}`,
			must(issuer.PublicKey()), must(subject.PublicKey()), claims))
	return text + "." + encode(must(issuer.Sign([]byte(text))))
}

const unlimited = `"subs":-1,"data":-1,"payload":-1`

// operatorMode returns a server's configuration, and the one account that it trusts.
func operatorMode(t *testing.T) (config string, account nkeys.KeyPair) {
	operator, system, account := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount())
	return fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%[2]s: %q, %s: %q}",
		writeFile(t, []byte(signJWT(operator, operator, `"type":"operator"`))),
		must(system.PublicKey()), signJWT(operator, system, `"type":"account","limits":{"conn":-1,`+unlimited+`}`),
		must(account.PublicKey()), signJWT(operator, account,
			`"type":"account","limits":{"conn":-1,"disk_storage":-1,"streams":-1,"consumer":-1,`+unlimited+`}`),
	), account
}

func credsFile(t *testing.T, account, user nkeys.KeyPair) string {
	return writeFile(t, fmt.Appendf(nil,
		"-----BEGIN NATS USER JWT-----\n%s\n------END NATS USER JWT------\n\n"+
			"-----BEGIN USER NKEY SEED-----\n%s\n------END USER NKEY SEED------\n",
		signJWT(account, user, `"type":"user",`+unlimited), must(user.Seed())))
}

// leastPermissions is what docs/guide/many-machines.md tells an operator to allow.
const leastPermissions = `permissions {
  publish: ["dsssched.>", "$KV.>", "$O.>", "$JS.API.INFO", "$JS.API.STREAM.INFO.*", "$JS.API.STREAM.CREATE.*",
            "$JS.API.STREAM.MSG.GET.*", "$JS.API.STREAM.PURGE.*", "$JS.API.DIRECT.GET.>",
            "$JS.API.CONSUMER.>", "$JS.FC.>"]
  subscribe: ["_INBOX.>"]
}`

func TestEachWayToLogIn(t *testing.T) {
	t.Parallel()
	const refused = "the server refused the credentials"
	user, stranger := must(nkeys.CreateUser()), must(nkeys.CreateUser())
	seed, strangersSeed := must(user.Seed()), must(stranger.Seed())
	operator, account := operatorMode(t)
	certificate, key := authority(t)
	otherCertificate, _ := authority(t)
	tls := fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %[1]q, timeout: 60, verify: ", certificate, key)
	for name, c := range map[string]struct {
		config       string
		right, wrong Access
		warning      string
	}{
		"password": {
			`authorization {timeout: 60, users: [{user: u, password: hunter2, ` + leastPermissions + `}]}`,
			Access{User: "u", Password: "hunter2"}, Access{User: "u", Password: "hunter3"}, refused,
		},
		"token": {
			`authorization {timeout: 60, token: hunter2}`,
			Access{User: "hunter2"}, Access{User: "hunter3"}, refused,
		},
		"nkey": {
			`authorization {timeout: 60, users: [{nkey: ` + must(user.PublicKey()) + `}]}`,
			Access{NKey: writeFile(t, seed)}, Access{NKey: writeFile(t, strangersSeed)}, refused,
		},
		"creds": {
			operator, Access{Creds: credsFile(t, account, user)},
			Access{Creds: credsFile(t, must(nkeys.CreateAccount()), stranger)}, refused,
		},
		"a secret in place of its file": {"", Access{}, Access{NKey: string(seed)}, "the nkey file cannot be read"},
		"a damaged seed":                {"", Access{}, Access{NKey: writeFile(t, seed[:40])}, "holds no user's seed"},
		"TLS": {
			tls + "false}", Access{TLSCA: certificate}, Access{TLSCA: otherCertificate}, "--nats-tlsca",
		},
		"TLS without a server for it": {"", Access{}, Access{TLSCA: certificate}, "the server has no TLS"},
		"a client's certificate": {
			tls + "true}", Access{TLSCA: certificate, TLSCert: certificate, TLSKey: key},
			Access{TLSCA: certificate}, "--nats-tlscert",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := startServer(t, c.config)
			with := func(access Access) *machine {
				return startMachine(t, server.where(), func(n *Node) {
					access.Servers = n.access.Servers
					n.access = access
				})
			}
			a, b, shutOut := with(c.right), with(c.right), with(c.wrong)
			inputs := []string{"small", strings.Repeat("large", 1<<18)}
			a.find(inputs...)
			b.await(inputs...)
			a.pick()
			b.until("the claim is known", claimCount(1))
			shutOut.awaitWarning(c.warning)
			shutOut.find("local")
			if input, _ := shutOut.pick(); input != "local" {
				t.Errorf("picked %q", input)
			}
			for _, m := range []*machine{a, shutOut} {
				shown := m.log() + string(must(json.Marshal(m.status()))) + m.status().Text(time.Now())
				for _, secret := range []string{"hunter", string(seed[2:30]), string(strangersSeed[2:30])} {
					if strings.Contains(shown, secret) {
						t.Errorf("a secret is in:\n%s", shown)
					}
				}
			}
		})
	}
}

func TestMendedCredentialsNeedNoRestart(t *testing.T) {
	t.Parallel()
	config, account := operatorMode(t)
	user, server := must(nkeys.CreateUser()), startServer(t, config)
	creds := credsFile(t, must(nkeys.CreateAccount()), user)
	m := startMachine(t, server.where(), func(n *Node) { n.access.Creds = creds })
	m.find("waiting")
	m.awaitWarning("refused the credentials")
	check(t, os.Rename(credsFile(t, account, user), creds))
	m.settle()
}

func TestAnUnfitServerIsExplained(t *testing.T) {
	t.Parallel()
	for warning, c := range map[string]struct {
		config  string
		request time.Duration
	}{
		"start nats-server with -js": {config: "jetstream: false"},
		"raise it to 262144":         {config: "max_payload: 65536"},
		"lists the subjects": {
			`authorization {users: [{user: u, password: p, permissions {publish: "other"}}]}` + "\nno_auth_user: u",
			time.Second,
		},
	} {
		t.Run(warning, func(t *testing.T) {
			t.Parallel()
			adjust := func(n *Node) { n.timing.request = cmp.Or(c.request, n.timing.request) }
			startMachine(t, startServer(t, c.config).where(), adjust).awaitWarning(warning)
		})
	}
}

// closedPort returns an address that refuses connections, and is the test's own.
func closedPort(t *testing.T) string {
	socket := must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	t.Cleanup(func() { _ = syscall.Close(socket) })
	check(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	return fmt.Sprint("127.0.0.1:", must(syscall.Getsockname(socket)).(*syscall.SockaddrInet4).Port)
}

func TestAnyListedServerWillDo(t *testing.T) {
	t.Parallel()
	closed := closedPort(t)
	startMachine(t, closed).awaitWarning("connection refused")
	m := startMachine(t, closed+","+startServer(t).where())
	m.find("find")
	m.settle()
}
