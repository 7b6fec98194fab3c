package connect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// params maps libpq's keywords to values. An empty value hides those of weaker
// sources, and then means the default.
type params map[string]string

type keyword struct {
	variable string
	choices  []string // the default comes first
	refusal  string   // why no value can be honoured
}

const (
	noOAuth     = "pgrush does not support OAuth"
	noSCRAMKeys = "pgrush needs the password itself"
)

var keywords = map[string]keyword{
	"application_name":          {variable: "PGAPPNAME"},
	"channel_binding":           {variable: "PGCHANNELBINDING", choices: []string{"prefer", "disable", "require"}},
	"client_encoding":           {variable: "PGCLIENTENCODING"},
	"connect_timeout":           {variable: "PGCONNECT_TIMEOUT"},
	"dbname":                    {variable: "PGDATABASE"},
	"fallback_application_name": {},
	"gssdelegation":             {variable: "PGGSSDELEGATION"},
	"gssencmode":                {variable: "PGGSSENCMODE", choices: []string{"disable", "prefer", "require"}},
	"gsslib":                    {variable: "PGGSSLIB"},
	"host":                      {variable: "PGHOST"},
	"hostaddr":                  {variable: "PGHOSTADDR"},
	"keepalives":                {},
	"keepalives_count":          {},
	"keepalives_idle":           {},
	"keepalives_interval":       {},
	"krbsrvname":                {variable: "PGKRBSRVNAME"},
	"load_balance_hosts":        {variable: "PGLOADBALANCEHOSTS", choices: []string{"disable", "random"}},
	"max_protocol_version":      {variable: "PGMAXPROTOCOLVERSION"},
	"min_protocol_version":      {variable: "PGMINPROTOCOLVERSION"},
	"oauth_ca_file":             {refusal: noOAuth},
	"oauth_client_id":           {refusal: noOAuth},
	"oauth_client_secret":       {refusal: noOAuth},
	"oauth_issuer":              {refusal: noOAuth},
	"oauth_scope":               {refusal: noOAuth},
	"options":                   {variable: "PGOPTIONS"},
	"passfile":                  {variable: "PGPASSFILE"},
	"password":                  {variable: "PGPASSWORD"},
	"port":                      {variable: "PGPORT"},
	"replication":               {choices: []string{"false", "off", "no", "0"}},
	"require_auth":              {variable: "PGREQUIREAUTH"},
	"requirepeer":               {variable: "PGREQUIREPEER"},
	"scram_client_key":          {refusal: noSCRAMKeys},
	"scram_server_key":          {refusal: noSCRAMKeys},
	"service":                   {variable: "PGSERVICE"},
	"ssl_max_protocol_version":  {variable: "PGSSLMAXPROTOCOLVERSION"},
	"ssl_min_protocol_version":  {variable: "PGSSLMINPROTOCOLVERSION"},
	"sslcert":                   {variable: "PGSSLCERT"},
	"sslcertmode":               {variable: "PGSSLCERTMODE", choices: []string{"allow", "disable", "require"}},
	"sslcompression":            {variable: "PGSSLCOMPRESSION"},
	"sslcrl":                    {variable: "PGSSLCRL"},
	"sslcrldir":                 {variable: "PGSSLCRLDIR"},
	"sslkey":                    {variable: "PGSSLKEY"},
	"sslkeylogfile":             {},
	"sslmode":                   {variable: "PGSSLMODE", choices: []string{"prefer", "disable", "allow", "require", "verify-ca", "verify-full"}},
	"sslnegotiation":            {variable: "PGSSLNEGOTIATION", choices: []string{"postgres", "direct"}},
	"sslpassword":               {},
	"sslrootcert":               {variable: "PGSSLROOTCERT"},
	"sslsni":                    {variable: "PGSSLSNI", choices: []string{"1", "0"}},
	"target_session_attrs":      {variable: "PGTARGETSESSIONATTRS", choices: []string{"any", "read-write", "read-only", "primary", "standby", "prefer-standby"}},
	"tcp_user_timeout":          {},
	"user":                      {variable: "PGUSER"},
}

// resolve merges the sources, strongest first: the connection string, the
// flags, the service, the environment and the defaults.
func resolve(s Settings) (params, error) {
	p, err := parseDatabase(s.Database)
	if err != nil {
		return nil, err
	}
	flags := params{"host": s.Host, "port": s.Port, "user": s.User}
	maps.DeleteFunc(flags, func(_, v string) bool { return v == "" })
	p.fillFrom(flags)
	if s.AskPassword && s.Password != nil {
		// A password typed under -W beats the service and the environment, as the other flags do.
		p.fillFrom(params{"password": ""})
	}

	env := environment()
	if s.Private {
		env = params{"password": "unused"}
	}
	service, named := p["service"]
	if !named {
		service, named = env["service"]
	}
	if named {
		definition, err := findService(service)
		if err != nil {
			return nil, err
		}
		p.fillFrom(definition)
	}
	p.fillFrom(env)
	if err := p.applyDefaults(); err != nil {
		return nil, err
	}
	return p, p.check()
}

func (p params) fillFrom(weaker params) {
	for k, v := range weaker {
		if _, set := p[k]; !set {
			p[k] = v
		}
	}
}

func environment() params {
	p := params{}
	if strings.HasPrefix(os.Getenv("PGREQUIRESSL"), "1") {
		p["sslmode"] = "require"
	}
	for name, k := range keywords {
		if v := os.Getenv(k.variable); v != "" {
			p[name] = v
		}
	}
	return p
}

func (p params) applyDefaults() error {
	if p["sslrootcert"] == systemRoots {
		p["sslmode"] = cmp.Or(p["sslmode"], "verify-full")
	}
	for name, k := range keywords {
		if k.choices != nil {
			p[name] = cmp.Or(p[name], k.choices[0])
		}
	}
	if p["user"] == "" {
		u, err := user.Current()
		if err != nil {
			return fmt.Errorf("could not find the local user's name, so give one with -U: %w", err)
		}
		// Windows puts the domain first.
		p["user"] = u.Username[strings.LastIndexByte(u.Username, '\\')+1:]
	}
	p["dbname"] = cmp.Or(p["dbname"], p["user"])
	p["application_name"] = cmp.Or(p["application_name"], p["fallback_application_name"], "pgrush")
	return nil
}

func (p params) check() error {
	for _, name := range slices.Sorted(maps.Keys(keywords)) {
		k, value := keywords[name], p[name]
		switch {
		case strings.ContainsRune(value, 0):
			return fmt.Errorf("the value of %s contains a zero byte", name)
		case k.refusal != "" && value != "":
			return fmt.Errorf("%s cannot be honoured: %s", name, k.refusal)
		case k.choices != nil && !slices.Contains(k.choices, value):
			return fmt.Errorf("invalid %s value %q; use one of %s", name, value, strings.Join(k.choices, ", "))
		}
	}
	if p["gssencmode"] == "require" {
		return errors.New("gssencmode=require cannot be honoured: pgrush has no GSSAPI encryption; use gssencmode=disable with sslmode=verify-full")
	}
	return p.checkTLS()
}

// integer returns fallback for a keyword that has no value.
func (p params) integer(name string, fallback int) (int, error) {
	if p[name] == "" {
		return fallback, nil
	}
	n, err := strconv.ParseInt(strings.Trim(p[name], whitespace), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("invalid %s value %q; use a whole number", name, p[name])
	}
	return int(n), nil
}

// userFile returns the default place of one of libpq's files, or "" for a user without a home.
func userFile(inHome, inAppData string) string {
	if runtime.GOOS == "windows" {
		if dir := os.Getenv("APPDATA"); dir != "" {
			return filepath.Join(dir, "postgresql", inAppData)
		}
		return ""
	}
	home := os.Getenv("HOME")
	if home == "" {
		u, err := user.Current()
		if err != nil || u.HomeDir == "" {
			return ""
		}
		home = u.HomeDir
	}
	return filepath.Join(home, inHome)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
