//! Store URLs. Nothing here connects.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use corekeep_store::Location;

use crate::support::Site;
use crate::{cases, refused};

cases!(
    good_urls_are_understood,
    bad_urls_are_explained_without_the_password,
    a_password_file_must_be_private_and_is_never_shown,
);

fn good_urls_are_understood(site: &Site) {
    let relative = format!("sqlite:{}/a b", site.path().display());
    for (url, shown) in [
        ("sqlite:a b", relative.as_str()),
        ("sqlite:///var/store", "sqlite:/var/store"),
        ("postgres://u@localhost", "postgres://u@localhost:5432/u"),
        (
            "postgresql://u%40x@[::1]:6/d%20b",
            "postgres://u@x@[::1]:6/d b",
        ),
        (
            "postgres://u@127.0.0.1:1,[::1]/d?sslmode=require&schema=s_1",
            "postgres://u@127.0.0.1:1,[::1]:5432/d?schema=s_1",
        ),
        (
            "postgres://?host=::1&port=7&user=u&dbname=d&connect_timeout=9",
            "postgres://u@[::1]:7/d",
        ),
    ] {
        let location = Location::parse(url, site.path()).unwrap();
        assert_eq!(location.to_string(), shown);
    }
}

fn bad_urls_are_explained_without_the_password(site: &Site) {
    fs::write(site.path().join("junk"), "hunter2").unwrap();
    let whole = [
        ("mysql://u:hunter2@localhost/d", "must look like"),
        ("host=localhost password=hunter2", "must look like"),
        ("sqlite:", "no directory"),
        ("postgres://u:hunter2@localhost/d", "passfile=FILE"),
        ("postgres://u:1/hunter2@localhost/d", "passfile=FILE"),
        ("postgres://u:1?hunter2@localhost/d", "passfile=FILE"),
        ("postgres://u@localhost:hunter2/d", "port"),
        ("postgres://u@local host/d", "neither a name"),
        ("postgres://localhost/d", "no user"),
        ("postgres://u@/d", "Unix socket"),
        ("postgres://u@%2Frun%2Fpostgresql/d", "Unix socket"),
        ("postgres://u@localhost/d%00", "control character"),
    ];
    let queries = [
        ("password=hunter2", "passfile=FILE"),
        ("hunter2", "unknown parameter"),
        ("host=/run/postgresql", "Unix socket"),
        ("schema=a%22b", "schema"),
        ("connect_timeout=0", "from 1 to 60"),
        ("sslmode=yes", "verify-full"),
        ("sslmode=verify-ca", "sslrootcert=FILE"),
        ("sslmode=require&sslrootcert=system", "verify-full"),
        ("sslrootcert=absent", "absent (sslrootcert)"),
        ("sslrootcert=junk", "no whole PEM"),
        ("sslrootcert=/dev/zero", "1 MiB"),
        ("sslcert=junk", "both sslcert and sslkey"),
        ("passfile=absent", "absent (passfile)"),
    ]
    .map(|(query, hint)| (format!("postgres://u@localhost/d?{query}"), hint));
    let whole = whole.map(|(url, hint)| (url.to_owned(), hint));
    for (url, hint) in whole.into_iter().chain(queries) {
        let message = refused!(Location::parse(&url, site.path()), Url(_));
        assert!(message.contains(hint), "{url}: {message}");
        assert!(!message.contains("hunter2"), "{url}: {message}");
    }
}

fn a_password_file_must_be_private_and_is_never_shown(site: &Site) {
    let parse = |contents, mode| {
        let file = site.path().join("secret");
        fs::write(&file, contents).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap();
        Location::parse("postgres://u@localhost/d?passfile=secret", site.path())
    };
    let location = parse("hunter2\n", 0o600).unwrap();
    assert!(!format!("{location} {location:?}").contains("hunter2"));
    assert!(refused!(parse("hunter2\n", 0o644), Url(_)).contains("chmod 600"));
    assert!(!refused!(parse("hunter2\nhunter2\n", 0o600), Url(_)).contains("hunter2"));
}
