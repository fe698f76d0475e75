package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/bcrypt"
)

func init() {
	scriptCommands["certificates"] = makeSecrets
	scriptCommands["natsserver"] = startNATS
	scriptCommands["expand"] = func(ts *testscript.TestScript, _ bool, args []string) {
		for _, name := range args {
			save(ts, name, []byte(os.Expand(ts.ReadFile(name), ts.Getenv)))
		}
	}
}

func save(ts *testscript.TestScript, name string, data []byte) {
	ts.Check(os.WriteFile(ts.MkAbs(name), data, 0o600))
}

// sure is for making test fixtures, which cannot fail.
func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// makeSecrets writes cert.pem and key.pem for 127.0.0.1, user.nk and user.creds, and sets what
// a server needs to accept them: $NKEY, $OPERATOR, $ACCOUNTS, $SYSTEM, and $HASH for the password hunter2.
func makeSecrets(ts *testscript.TestScript, _ bool, _ []string) {
	public, private, err := ed25519.GenerateKey(nil)
	ts.Check(err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	save(ts, "cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sure(x509.CreateCertificate(rand.Reader, template, template, public, private))}))
	save(ts, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: sure(x509.MarshalPKCS8PrivateKey(private))}))
	ts.Setenv("HASH", string(sure(bcrypt.GenerateFromPassword([]byte("hunter2"), bcrypt.MinCost))))

	operator, system, account, user := sure(nkeys.CreateOperator()), sure(nkeys.CreateAccount()), sure(nkeys.CreateAccount()), sure(nkeys.CreateUser())
	id := func(pair nkeys.KeyPair) string { return sure(pair.PublicKey()) }
	claims := jwt.NewAccountClaims(id(account))
	claims.Limits.DiskStorage, claims.Limits.MemoryStorage = jwt.NoLimit, jwt.NoLimit
	save(ts, "user.nk", sure(user.Seed()))
	save(ts, "user.creds", sure(jwt.FormatUserConfig(sure(jwt.NewUserClaims(id(user)).Encode(account)), sure(user.Seed()))))
	ts.Setenv("NKEY", id(user))
	ts.Setenv("SYSTEM", id(system))
	ts.Setenv("OPERATOR", sure(jwt.NewOperatorClaims(id(operator)).Encode(operator)))
	ts.Setenv("ACCOUNTS", id(account)+": "+sure(claims.Encode(operator))+", "+id(system)+": "+sure(jwt.NewAccountClaims(id(system)).Encode(operator)))
}

func trusted(ts *testscript.TestScript) *x509.CertPool {
	pool := x509.NewCertPool()
	if text, err := os.ReadFile(ts.MkAbs("cert.pem")); err == nil {
		pool.AppendCertsFromPEM(text)
	}
	return pool
}

// startNATS is "natsserver CONFIG": run a server with JetStream until the script ends, and set $SERVER to its address.
func startNATS(ts *testscript.TestScript, _ bool, args []string) {
	options, err := server.ProcessConfigFile(ts.MkAbs(args[0]))
	ts.Check(err)
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	options.JetStream, options.JetStreamMaxStore, options.StoreDir = true, 1<<40, ts.MkAbs(args[0]+".store")
	node, err := server.NewServer(options)
	ts.Check(err)
	node.Start()
	ts.Defer(func() {
		node.Shutdown()
		node.WaitForShutdown()
	})
	if !node.ReadyForConnections(time.Minute) {
		ts.Fatalf("the server did not start")
	}
	ts.Setenv("SERVER", node.Addr().String())
}
