# services.patchhub for NixOS: the server, which also works off what the API starts, and the nightly pass.
{
  config,
  lib,
  pkgs,
  ...
}:
let
  inherit (lib) mkOption types;
  cfg = config.services.patchhub;
  patchhub = "${cfg.package}/bin/patchhub";

  service = command: extra: {
    wants = [ "network-online.target" ];
    after = [ "network-online.target" ];
    environment.PATCHHUB_HOME = "/var/lib/patchhub";
    path = cfg.extraPackages;
    serviceConfig = {
      ExecStart = "${patchhub} ${lib.escapeShellArgs command}";
      EnvironmentFile = lib.optional (cfg.environmentFile != null) cfg.environmentFile;
      User = "patchhub";
      Group = "patchhub";
      StateDirectory = "patchhub";
      StateDirectoryMode = "0700";
      # No stricter: bubblewrap needs user namespaces, and a /proc that is not masked.
      ProtectSystem = "strict";
      ProtectHome = true;
      PrivateTmp = true;
    }
    // extra;
  };
in
{
  options.services.patchhub = {
    enable = lib.mkEnableOption "patchhub";
    package = mkOption {
      type = types.package;
      default = pkgs.callPackage ./package.nix { };
      defaultText = "patchhub's own nix/package.nix";
      description = "The patchhub to run.";
    };
    host = mkOption {
      type = types.str;
      default = "127.0.0.1";
      description = "The address to listen on.";
    };
    port = mkOption {
      type = types.port;
      default = 8000;
      description = "The port to listen on.";
    };
    catalog = mkOption {
      type = types.nullOr types.path;
      default = null;
      description = "A folder of PACKAGE/package.toml, synced at each start.";
    };
    environmentFile = mkOption {
      type = types.nullOr types.str;
      default = null;
      description = "A file outside the Nix store with settings such as PATCHHUB_DATABASE_URL.";
    };
    extraPackages = mkOption {
      type = types.listOf types.package;
      default = [ ];
      description = "Programs for the services' PATH, such as openssh or podman.";
    };
    nightly.schedule = mkOption {
      type = types.nullOr types.str;
      default = "03:00";
      description = "When the nightly pass runs, as in systemd.time(7); null for never.";
    };
    nightly.build = mkOption {
      type = types.bool;
      default = false;
      description = "Compile too. conda-forge's compilers expect /usr and /lib64, so recipes need an image here.";
    };
  };

  config = lib.mkIf cfg.enable {
    users.groups.patchhub = { };
    users.users.patchhub = {
      isSystemUser = true;
      group = "patchhub";
      home = "/var/lib/patchhub";
    };
    environment.systemPackages = [ cfg.package ];

    systemd.services.patchhub =
      service (
        [ "serve" "--host" cfg.host "--port" (toString cfg.port) ]
        ++ lib.optionals (cfg.catalog != null) [ "--sync" "${cfg.catalog}" ]
      ) { Restart = "on-failure"; }
      // {
        description = "patchhub server";
        wantedBy = [ "multi-user.target" ];
      };

    systemd.services.patchhub-nightly =
      service ([ "nightly" ] ++ lib.optional (!cfg.nightly.build) "--no-build") {
        Type = "oneshot";
        SuccessExitStatus = 1; # something needs a person; the pass itself went well
      }
      // {
        description = "patchhub nightly pass";
      };

    systemd.timers.patchhub-nightly = lib.mkIf (cfg.nightly.schedule != null) {
      wantedBy = [ "timers.target" ];
      timerConfig = {
        OnCalendar = cfg.nightly.schedule;
        Persistent = true; # a night that was missed is made up once
      };
    };
  };
}
