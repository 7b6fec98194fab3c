package advice

import (
	"slices"
	"strings"
)

// A cure is one way out of a failure. It states the options that it would
// change, so that a rule may list it without asking which were given.
type cure struct {
	text string
	// adds holds the options that it turns on. One whose value it only changes does not belong here.
	adds    []string
	removes []string
}

// suggest returns a cure that depends on no option.
func suggest(text string) cure { return cure{text: text} }

// pass returns the cure that is nothing but an option.
func pass(option string) cure { return suggest("pass " + option).adding(option) }

func (c cure) adding(options ...string) cure {
	c.adds = options
	return c
}

func (c cure) removing(options ...string) cure {
	c.removes = options
	return c
}

// fits reports whether a cure adds only options that were not given, and removes only those that were.
func (c cure) fits(given Given) bool {
	changes := slices.Concat(c.adds, c.removes)
	if given[PlainSQL] && (slices.Contains(changes, "--clean") || slices.Contains(changes, "--create")) {
		return false
	}
	if given[Headerless] && slices.ContainsFunc(c.adds, func(option string) bool {
		return strings.HasPrefix(option, "--exclude-") || slices.Contains([]string{"--no-owner", "--no-privileges", "--no-comments", "--no-security-labels", "--section"}, option)
	}) {
		return false
	}
	if given["--pgdata"] && slices.ContainsFunc(c.adds, func(option string) bool { return option == "--clean" || option == "--swap" || option == "--resume" }) {
		return false
	}
	return !given.any(c.adds...) && !slices.ContainsFunc(c.removes, func(option string) bool { return !given[option] })
}

// offer joins the cures that fit as alternatives.
func offer(cures []cure, given Given) string {
	var texts []string
	for _, c := range cures {
		if c.text != "" && c.fits(given) {
			texts = append(texts, c.text)
		}
	}
	if len(texts) == 2 && strings.Count(texts[0], " ") < 2 {
		return texts[0] + " or " + texts[1]
	}
	return strings.Join(texts, ", or ")
}

// when returns advice that holds only under a condition, and is empty otherwise.
func when[T cure | string](condition bool, advice T) T {
	if condition {
		return advice
	}
	var none T
	return none
}
