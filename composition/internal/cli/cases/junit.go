package cases

import (
	"encoding/xml"
	"fmt"
	"strings"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name     string        `xml:"name,attr"`
	Class    string        `xml:"classname,attr"`
	File     string        `xml:"file,attr"`
	Seconds  string        `xml:"time,attr"`
	Failure  *junitFailure `xml:"failure"`
	Warnings string        `xml:"system-err,omitempty"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns a report for a CI system, with a suite for each file.
func JUnit(results []Result) []byte {
	var report junitReport
	var suite *junitSuite
	for _, result := range results {
		if suite == nil || suite.Name != result.File {
			suite = &junitSuite{Name: result.File}
			report.Suites = append(report.Suites, suite)
		}
		entry := junitCase{
			Name: result.Name, Class: result.File, File: result.File,
			Seconds: fmt.Sprintf("%.3f", result.Time.Seconds()), Warnings: strings.Join(result.Warnings, "\n"),
		}
		if len(result.Failures) > 0 {
			first, _, _ := strings.Cut(result.Failures[0], "\n")
			entry.Failure = &junitFailure{Message: first, Text: strings.Join(result.Failures, "\n")}
			suite.Failures++
			report.Failures++
		}
		suite.Cases = append(suite.Cases, entry)
		suite.Tests++
		report.Tests++
	}
	encoded, _ := xml.MarshalIndent(report, "", "  ") // these types always encode
	return []byte(xml.Header + string(encoded) + "\n")
}
