package fetch

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Access is what lets a fetch reach a private source. The zero value is anonymous,
// and trusts the system's certificate authorities.
type Access struct {
	username, password string
	// identityToken is what docker login stores for some registries.
	identityToken string
	authorities   string
}

// NewAccess reads the data of a Secret.
func NewAccess(source Source, data map[string][]byte) (Access, error) {
	access := Access{
		username:    string(data["username"]),
		password:    string(data["password"]),
		authorities: string(data["ca.crt"]),
	}
	docker := data[".dockerconfigjson"]
	switch {
	case (access.username == "") != (access.password == ""):
		return Access{}, errors.New("it has only one of the keys username and password")
	case access.username == "" && len(docker) > 0:
		err := access.readDockerConfig(docker, source.url.Host)
		return access, err
	case access == Access{}:
		return Access{}, errors.New("it needs the keys username and password, .dockerconfigjson, or ca.crt")
	}
	return access, nil
}

func (a *Access) readDockerConfig(text []byte, host string) error {
	var config struct {
		Auths map[string]struct {
			Username, Password, IdentityToken string
			Auth                              string
		}
	}
	// The decoder's error may quote the text.
	if json.Unmarshal(text, &config) != nil {
		return errors.New("its .dockerconfigjson is not a docker configuration in JSON")
	}
	for _, server := range slices.Sorted(maps.Keys(config.Auths)) {
		name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://"), "/")
		if canonicalHost(name) != canonicalHost(host) {
			continue
		}
		login := config.Auths[server]
		a.username = login.Username
		a.password = login.Password
		a.identityToken = login.IdentityToken
		if login.Auth == "" {
			return nil
		}
		pair, err := base64.StdEncoding.DecodeString(login.Auth)
		var found bool
		a.username, a.password, found = strings.Cut(string(pair), ":")
		if err != nil || !found {
			return fmt.Errorf("in its .dockerconfigjson, the auth for %s is not USERNAME:PASSWORD in base64", host)
		}
		return nil
	}
	return fmt.Errorf("its .dockerconfigjson has no entry for %s", host)
}
