package psql

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Action is what one of psql's commands asks for.
type Action uint8

// The actions. The Reader itself deals with \restrict, \unrestrict and \encoding.
const (
	NoAction Action = iota
	Connect
	Echo
	StopOnError
	GoOnAfterError
)

// Command is one of the few of psql's commands that dumps hold. None of them
// runs a program, opens a file or reaches another server.
type Command struct {
	Action Action
	// Argument is the text to echo, or the database to connect to: "" for the current one.
	Argument string
}

const usePsql = "; remove the line, or run the script with psql"

// commandLine returns the name and the arguments of the command at a backslash, and where its line ends.
func (r *Reader) commandLine(backslash sqltext.Token) (name, arguments string, end int64, err error) {
	end, err = r.window.lineEnd(backslash.End)
	if err != nil {
		return "", "", 0, err
	}
	line := strings.TrimRight(string(r.window.text(backslash.End, end)), blanks)
	length := strings.IndexAny(line, blanks+`\`)
	if length < 0 {
		length = len(line)
	}
	return line[:length], line[length:], end, nil
}

func (r *Reader) commandInStatement(backslash sqltext.Token) error {
	stray := r.strayText(backslash)
	r.window.release(backslash.Start)
	name, _, _, err := r.commandLine(backslash)
	switch {
	case err != nil:
		return err
	case stray != nil && name == "restrict":
		return stray
	}
	return Refusef(r.window.line, `psql's command \%.20s is not supported inside a statement, and the one on line %d has not ended%s`, name, r.element.Line, usePsql)
}

func (r *Reader) command(backslash sqltext.Token) error {
	name, arguments, end, err := r.commandLine(backslash)
	if err != nil {
		return err
	}
	if name == "restrict" && r.restrictLine > 0 {
		return Cut(r.element.Line, fmt.Sprintf(`here, where another dump begins, without an \unrestrict for line %d`, r.restrictLine))
	}
	if slices.Contains([]string{"i", "ir", "include", "include_relative"}, name) { // without the line, a part of the script would be missing
		return Refusef(r.element.Line, `psql's command \%s is not supported, since pgrush opens no file that a script names; run the script with psql`, name)
	}
	if err := r.interpret(name, arguments); err != nil {
		if r.restrictLine > 0 && strings.HasPrefix("unrestrict "+r.restrictKey, name+arguments) && !bytes.HasSuffix(r.window.text(backslash.Start, end), []byte{'\n'}) {
			return Cut(r.element.Line, "inside this command")
		}
		return Refusef(r.element.Line, `psql's command \%.20s %v%s`, name, err, usePsql)
	}
	r.take(Backslash, end)
	r.resume()
	return nil
}

// interpret fills in the element. Its error goes on from the command's name.
func (r *Reader) interpret(name, arguments string) error {
	switch name {
	case "c", "connect", "echo", "encoding", "restrict", "set", "unrestrict", "unset":
	default:
		return errors.New("is not supported")
	}
	if r.restrictKey != "" && name != "unrestrict" {
		return errors.New(`is not allowed between \restrict and \unrestrict`)
	}
	args, err := splitArguments(arguments, r.Dialect().Encoding)
	if err != nil {
		return err
	}
	switch name {
	case "c", "connect":
		r.element.Command, err = connectCommand(args)
		r.lexer.Dialect = DefaultDialect()
	case "echo":
		r.element.Command = echoCommand(args, r.Dialect().Encoding)
	case "set":
		r.element.Command, err = setCommand(args)
	case "unset":
		if r.element.Command.Action = GoOnAfterError; len(args) != 1 || args[0].text != errorStop {
			err = errOtherVariable
		}
	case "encoding":
		if len(args) > 0 {
			r.apply(settingOf(r.Dialect(), "SET client_encoding = "+r.Dialect().Literal(args[0].text)+";"))
		}
	default:
		err = r.restrict(name == "restrict", args)
	}
	return err
}

func (r *Reader) restrict(begin bool, args []argument) error {
	switch {
	case len(args) == 0 || args[0].text == "":
		return errors.New("lacks its key")
	case begin:
		r.restrictKey, r.FirstKey = args[0].text, cmp.Or(r.FirstKey, args[0].text)
		r.restrictLine = r.element.Line
	case r.restrictKey != "" && args[0].text != r.restrictKey:
		return errors.New(`has another key than \restrict had`)
	default: // also where the start of a dump has been cut away
		r.restrictKey, r.restrictLine = "", 0
	}
	return nil
}

func echoCommand(args []argument, encoding sqltext.Encoding) Command {
	var words []string
	for i, arg := range args {
		if i > 0 || arg.text != "-n" {
			words = append(words, arg.text)
		}
	}
	return Command{Echo, encoding.ToUTF8(strings.Join(words, " "))}
}

const errorStop = "ON_ERROR_STOP"

var errOtherVariable = errors.New("is supported only for " + errorStop)

func setCommand(args []argument) (Command, error) {
	if len(args) == 0 || len(args) > 2 || args[0].text != errorStop {
		return Command{}, errOtherVariable
	}
	on, valid := true, true
	if len(args) == 2 {
		on, valid = parseBool(args[1].text)
	}
	switch {
	case !valid:
		return Command{}, errors.New("needs on or off")
	case on:
		return Command{Action: StopOnError}, nil
	}
	return Command{Action: GoOnAfterError}, nil
}

func connectCommand(args []argument) (Command, error) {
	otherServer := errors.New("may name only a database, not a user, a server or other settings")
	reuses := len(args) > 0 && args[0].text == "-reuse-previous=on"
	if reuses {
		args = args[1:]
	}
	var database string
	for i, arg := range args {
		switch {
		case arg.text == "-":
		case i > 0, strings.HasPrefix(arg.text, "-reuse-previous"):
			return Command{}, otherServer
		default:
			database = arg.name
		}
	}
	if !strings.Contains(database, "=") && !strings.HasPrefix(database, "postgres://") && !strings.HasPrefix(database, "postgresql://") {
		return Command{Connect, database}, nil
	}
	// Without -reuse-previous, a connection string stands for libpq's default server.
	database, ok := onlyDatabaseOf(database)
	if !ok || !reuses {
		return Command{}, otherServer
	}
	return Command{Connect, database}, nil
}

// onlyDatabaseOf reads a connection string of the form dbname='name' or dbname=name.
func onlyDatabaseOf(conninfo string) (string, bool) {
	value, ok := strings.CutPrefix(conninfo, "dbname=")
	value, quoted := strings.CutPrefix(value, "'")
	if !ok || !quoted {
		return value, ok && !strings.ContainsAny(value, blanks+`\`)
	}
	var name []byte
	for i := 0; i < len(value); i++ {
		if value[i] == '\'' {
			return string(name), i == len(value)-1
		}
		if value[i] == '\\' && i+1 < len(value) {
			i++
		}
		name = append(name, value[i])
	}
	return "", false
}

const blanks = " \t\r\n\f\v"

// argument is one word after a command, without its single quotes.
type argument struct {
	text string
	name string // without its double quotes as well
}

// splitArguments follows psql's rules for a command's line, which are not SQL's.
func splitArguments(line string, encoding sqltext.Encoding) ([]argument, error) {
	var args []argument
	for line = strings.TrimLeft(line, blanks); line != ""; line = strings.TrimLeft(line, blanks) {
		var arg argument
		var err error
		if arg, line, err = cutArgument(line, encoding); err != nil {
			return nil, err
		}
		args = append(args, arg)
	}
	if len(args) > 0 { // \c shop; is a common slip, which psql forgives
		last := &args[len(args)-1]
		if strings.HasSuffix(last.text, ";") {
			last.name = strings.TrimRight(last.name, ";")
		}
	}
	return args, nil
}

func cutArgument(line string, encoding sqltext.Encoding) (arg argument, rest string, err error) {
	var text, name strings.Builder
	var quote string
	for line != "" && (quote != "" || !strings.ContainsAny(line[:1], blanks)) {
		char := line[:encoding.CharLen(line)]
		line = line[len(char):]
		isMark := char == quote || quote == "" && (char == `'` || char == `"`)
		if isMark && char == `"` {
			text.WriteString(char)
		}
		switch {
		case char == quote && strings.HasPrefix(line, quote):
			line = line[1:]
		case char == quote:
			quote = ""
			continue
		case isMark:
			quote = char
			continue
		case char == `\` && quote == `'` && line != "":
			char, line = unescape(line[0]), line[1:]
		case quote == "" && (char == "`" || char == `\`), quote == "" && char == ":" && text.Len() == 0 && startsVariable(line):
			return arg, "", fmt.Errorf("has %q among its arguments, and shell commands, variables and further commands are not supported", char)
		}
		text.WriteString(char)
		name.WriteString(char)
	}
	if quote != "" {
		return arg, "", errors.New("has a quotation that is not closed")
	}
	return argument{text.String(), name.String()}, line, nil
}

func startsVariable(s string) bool { return s != "" && !strings.ContainsAny(s[:1], blanks+"-)(:") }

func unescape(c byte) string {
	if i := strings.IndexByte("ntrbf", c); i >= 0 {
		c = "\n\t\r\b\f"[i]
	}
	return string([]byte{c})
}

// strayText explains a first statement that runs into a dump. It returns nil for any other.
func (r *Reader) strayText(backslash sqltext.Token) error {
	before, _, opens := bytes.Cut(r.window.text(r.element.Start, backslash.Start), []byte("\n-- PostgreSQL database "))
	if !opens || r.hadStatement {
		return nil
	}
	first, _, _ := bytes.Cut(before, []byte("\n"))
	dumpLine := r.element.Line + int64(bytes.Count(before, []byte("\n")))
	return Damagef(r.element.Line, "other text comes before the dump, starting %.60q; keep messages out of pg_dump's output, "+
		"as by leaving -t out of docker exec, or skip them: tail -n +%d FILE | pgrush OPTIONS", bytes.TrimSpace(first), dumpLine)
}
