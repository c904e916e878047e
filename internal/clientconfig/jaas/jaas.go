// Package jaas parses Java's login configuration: the value of
// sasl.jaas.config, and the files of named sections.
//
// Any word may be a password, so no error quotes the input.
package jaas

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxOptions bounds a module, whose options each become a setting.
const maxOptions = 100

// Module is one login module with its options.
type Module struct {
	Class   string
	Options []Option // As written, repeats included.
}

// Option is a name=value pair.
type Option struct{ Name, Value string }

// Parse reads the value of sasl.jaas.config, which holds one module.
func Parse(text string) (Module, error) {
	s := &scanner{rest: text}
	module, err := s.module(s.next())
	if err != nil {
		return Module{}, err
	}
	switch after := s.next(); {
	case after.kind == end:
		return module, nil
	case after.kind == word && strings.HasPrefix(after.text, "#"):
		return module, nil
	}
	return Module{}, errors.New("there is more after the semicolon: " +
		"write one login module, with one semicolon at its end, and quote a value that holds one")
}

// Section returns the modules of a file's section, and none if it has no such section.
func Section(text, name string) ([]Module, error) {
	s := &scanner{rest: text, braces: true}
	var found []Module
	for title := s.next(); title.kind != end; title = s.next() {
		if title.kind == ';' {
			continue
		}
		modules, err := s.section(title)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", 1+strings.Count(text[:len(text)-len(s.rest)], "\n"), err)
		}
		if title.text == name {
			found = modules
		}
	}
	return found, nil
}

func (s *scanner) section(title token) ([]Module, error) {
	if title.kind != word || s.next().kind != '{' {
		return nil, s.fail("a section must start as in `KafkaClient {`")
	}
	var modules []Module
	for class := s.next(); class.kind != '}'; class = s.next() {
		if class.kind == end {
			return nil, s.fail("a section lacks its closing `};`")
		}
		module, err := s.module(class)
		if err != nil {
			return nil, err
		}
		modules = append(modules, module)
	}
	return modules, nil
}

var controlFlags = []string{"required", "requisite", "sufficient", "optional"}

func (s *scanner) module(class token) (Module, error) {
	if flag := s.next(); class.kind != word || !slices.Contains(controlFlags, strings.ToLower(flag.text)) {
		return Module{}, s.fail("it must start with the class of a login module and the word `required`, with no quotes around the whole")
	}
	module := Module{Class: class.text}
	for name := s.next(); name.kind != ';'; name = s.next() {
		if name.kind == end || name.kind == '}' {
			return Module{}, s.fail("the closing semicolon is missing; " +
				"in a properties file, each line but the last must also end with a backslash")
		}
		if len(module.Options) == maxOptions {
			return Module{}, fmt.Errorf("a login module may have at most %d options", maxOptions)
		}
		equals, value := s.next(), s.next()
		if name.kind != word || equals.kind != '=' || value.kind != word {
			return Module{}, s.fail(fmt.Sprintf(`option %d is not name="value": quote each value, and escape a quote inside one`,
				len(module.Options)+1))
		}
		module.Options = append(module.Options, Option{name.text, value.text})
	}
	return module, nil
}
