package fetch

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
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
}

// NewSource checks a source. Its errors do not quote the address, which may hold
// a password.
func NewSource(address, version, digest string) (Source, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "oci" && parsed.Scheme != "https" || parsed.Host == "" || len(parsed.Path) < 2 {
		return Source{}, errors.New("the url must be oci://HOST/PATH/CHART, or the https:// address of a .tgz file")
	}
	source := Source{url: parsed, version: version, digest: digest}
	switch {
	case parsed.User != nil:
		return Source{}, errors.New("the url may not hold credentials: put them in a Secret, and name it in secretRef")
	case digest != "" && !digestForm.MatchString(digest):
		return Source{}, errors.New("the digest must be sha256: and 64 lower-case hexadecimal digits")
	case version != "" && !tagForm.MatchString(version):
		return Source{}, errors.New("the version must be exact, such as 1.4.2, not a range")
	case source.InRegistry() && (!repositoryForm.MatchString(parsed.Path) || parsed.RawQuery != ""):
		return Source{}, errors.New("the url must end on the chart's name, in lower case: a tag goes in version, and a digest in digest")
	case source.InRegistry() && version == "" && digest == "":
		return Source{}, errors.New("an oci:// source needs a version or a digest")
	}
	return source, nil
}

// InRegistry says whether the source is in an OCI registry.
func (s Source) InRegistry() bool { return s.url.Scheme == "oci" }

// String returns the address without its query, which may hold a token.
func (s Source) String() string { return s.url.Scheme + "://" + s.url.Host + s.url.Path }

// key is where the cache keeps some content. The address is part of it, or a wrong
// one would go unnoticed until the next restart.
func (s Source) key(digest string) string { return s.url.String() + "@" + digest }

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
