package fetch

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

var (
	digestForm     = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	tagForm        = regexp.MustCompile(`^\w[\w.+-]*$`)
	repositoryForm = regexp.MustCompile(`^(/[a-z0-9]+([._-]+[a-z0-9]+)*)+$`)
)

// Source is where an archive is, and what it must be.
type Source struct {
	url             *url.URL
	version, digest string
	// chart is set if url is that of a repository.
	chart string
	// versions is set if version is a range.
	versions *semver.Constraints
}

// NewSource checks a source. Its errors do not quote the address, which may hold
// a password.
func NewSource(address, version, digest string) (Source, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "oci" && parsed.Scheme != "https" || parsed.Host == "" || len(parsed.Path) < 2 {
		return Source{}, errors.New("the url must be oci://HOST/PATH/CHART, or the https:// address of a .tgz file")
	}
	source, err := newSource(parsed, version, digest)
	switch {
	case err != nil:
		return Source{}, err
	case source.versions != nil && !source.InRegistry():
		return Source{}, errors.New("the version of a .tgz file must be exact, such as 1.4.2, not a range")
	case source.InRegistry() && (!repositoryForm.MatchString(parsed.Path) || parsed.RawQuery != ""):
		return Source{}, errors.New("the url must end on the chart's name, in lower case: a tag goes in version, and a digest in digest")
	case source.InRegistry() && version == "" && digest == "":
		return Source{}, errors.New("an oci:// source needs a version or a digest")
	}
	return source, nil
}

// NewRepositorySource is NewSource for a chart of a repository. Without a version it is the newest.
func NewRepositorySource(address, chart, version, digest string) (Source, error) {
	parsed, err := url.Parse(address)
	if err != nil || !isWebAddress(parsed) {
		return Source{}, errors.New("the repo must be the https:// address of a chart repository: an oci:// address goes in url, with the chart's name at its end")
	}
	source, err := newSource(parsed, cmp.Or(version, "*"), digest)
	source.chart = chart
	return source, err
}

// isWebAddress allows plain HTTP only on this machine.
func isWebAddress(address *url.URL) bool {
	return address.Scheme == "https" && address.Host != "" || address.Scheme == "http" && isLoopback(address.Hostname())
}

func newSource(address *url.URL, version, digest string) (Source, error) {
	source := Source{url: address, version: version, digest: digest}
	switch {
	case address.User != nil:
		return Source{}, errors.New("the url may not hold credentials: put them in a Secret, and name it in secretRef")
	case digest != "" && !digestForm.MatchString(digest):
		return Source{}, errors.New("the digest must be sha256: and 64 lower-case hexadecimal digits")
	case version == "" || tagForm.MatchString(version):
		return source, nil
	}
	var err error
	source.versions, err = semver.NewConstraint(version)
	if err != nil {
		return Source{}, errors.New("the version must be exact, such as 1.4.2, or a range, such as ~1.4")
	}
	return source, nil
}

// Contradicts says whether a chart's own version is plainly not the one that is asked for.
func (s Source) Contradicts(version string) bool {
	_, ownErr := semver.NewVersion(version)
	_, askedErr := semver.NewVersion(s.version)
	return ownErr == nil && (s.versions != nil || askedErr == nil) && !s.allows(version)
}

func (s Source) allows(version string) bool {
	offered, err := semver.NewVersion(version)
	switch {
	case err != nil:
		return version == s.version
	case s.versions != nil:
		return s.versions.Check(offered)
	}
	asked, err := semver.NewVersion(s.version)
	return err == nil && offered.Equal(asked)
}

// choose returns those of some versions that are asked for, the highest first.
func (s Source) choose(offered []string) ([]string, error) {
	offered = slices.Clone(offered)
	slices.SortStableFunc(offered, func(a, b string) int { return parseOrZero(b).Compare(parseOrZero(a)) })
	chosen := slices.DeleteFunc(slices.Clone(offered), func(version string) bool { return !s.allows(version) })
	if len(chosen) > 0 {
		return chosen, nil
	}
	newest := "none that is a semantic version"
	if len(offered) > 0 && parseOrZero(offered[0]).Original() != "" {
		newest = "versions up to " + parseOrZero(offered[0]).String()
	}
	return nil, fmt.Errorf("no version matches %s, and it has %s: name one of those, or write a range, such as ~1.4", s.version, newest)
}

func parseOrZero(version string) *semver.Version {
	parsed, err := semver.NewVersion(version)
	if err != nil {
		return &semver.Version{}
	}
	return parsed
}

// InRegistry says whether the source is in an OCI registry.
func (s Source) InRegistry() bool { return s.url.Scheme == "oci" }

// String returns the address without its query, which may hold a token.
func (s Source) String() string {
	address := s.url.Scheme + "://" + s.url.Host + s.url.Path
	if s.chart != "" {
		return s.chart + " from " + address
	}
	return address
}

// key is where the cache keeps some content. The address is part of it, or a wrong
// one would go unnoticed until the next restart.
func (s Source) key(digest string) string { return s.url.String() + " " + s.chart + "@" + digest }

// tag returns the version as Helm stores it: a tag cannot hold a plus sign.
func (s Source) tag() string { return strings.ReplaceAll(s.version, "+", "_") }

// canonicalHost gives one name to Docker Hub, whose API is not at the name that
// addresses and docker's configuration use.
func canonicalHost(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if host == "docker.io" || host == "index.docker.io" {
		return "registry-1.docker.io"
	}
	return host
}
