//go:build unix

package connect

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/restoretest"
)

var awkwardPasswords = []string{
	"senha1º", "µservice", "it´s", "m²", "ﬁne", "Ｗide", "e\u0301", // normalized
	"no\u00a0break", "zero\u200bwidth", "soft\u00adhyphen", "todo\u1806", // mapped
	"\u00ad", "m²\t", "e\u0301\u00a0🦫", "\u0340²", // refused, so used as they are
	"א\u00a0ב", "א\u00a0a", "א\u00a01", "e\u0301א", // right to left
	strings.Repeat("x", 63), strings.Repeat("x", 64), strings.Repeat("x", 65), // around HMAC's block
	strings.Repeat("²", 64), strings.Repeat("א\u00a0a", 20),
}

// randomPassword mixes characters of every class that SASLprep tells apart.
func randomPassword(random *rand.Rand) string {
	alphabet := []rune("a1 ²ºµ´ﬁÅΩ한\u1112\u1161\u0301\u0340\u00a0\u00ad\u200b\u200e\u2028\u3000\ufeff\ufb2a\u2135אب\ue000🦫")
	password := make([]rune, 1+random.IntN(4))
	for i := range password {
		password[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(password)
}

// The server prepares a password for CREATE ROLE with the code that libpq uses for a login.
func TestPasswordsBeyondASCII(t *testing.T) {
	s := startServer(t, restoretest.Config{})
	isolate(t)
	passwords, random := awkwardPasswords, rand.New(rand.NewPCG(1, 0))
	for range 30 {
		passwords = append(passwords, randomPassword(random))
	}
	script := "SET password_encryption = 'md5'; CREATE ROLE legacy LOGIN PASSWORD 'm²'; SET password_encryption = 'scram-sha-256';"
	for i, password := range passwords {
		script += fmt.Sprintf("CREATE ROLE user%d LOGIN PASSWORD '%s';", i, password)
	}
	_, err := s.Exec("postgres", "\\encoding UTF8\n"+script)
	must(t, err)

	login := func(role, password, more string) error {
		_, err := ask(t, Settings{Database: s.address(role) + "password='" + password + "' " + more}, "SELECT 1")
		return err
	}
	for i, password := range passwords {
		if err := login(fmt.Sprint("user", i), password, ""); err != nil {
			t.Errorf("%+q: %v", password, err)
		}
	}
	wantError(t, login("user3", "m2", ""), "")
	wantError(t, login("user3", "m³", ""), "password authentication failed")
	// A server before 18 answers this with an offer of its own protocol, before it asks for the password.
	wantError(t, login("user3", "m²", "max_protocol_version=latest"), "")
	// MD5 takes the password as it is.
	wantError(t, login("legacy", "m²", "require_auth=md5"), "")
	wantError(t, login("legacy", "m2", "require_auth=md5"), "password authentication failed")
}
