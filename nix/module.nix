# services.patchhub for NixOS: the server, which holds a worker and keeps the schedule, and further workers.
{
  config,
  lib,
  pkgs,
  ...
}:
let
  inherit (lib) mkOption types;
  cfg = config.services.patchhub;

  service = description: command: own: {
    inherit description;
    wants = [ "network-online.target" ];
    after = [
      "network-online.target"
      "postgresql.service"
      "postgresql.target" # newer NixOS makes the databases and roles after the service is up
    ];
    environment = {
      PATCHHUB_HOME = "/var/lib/patchhub";
      PATCHHUB_SCHEDULE = if cfg.schedule == null then "off" else cfg.schedule;
      NIX_PATH = builtins.concatStringsSep ":" config.nix.nixPath;
    }
    // cfg.settings
    // own;
    path = cfg.extraPackages ++ [
      config.nix.package
      pkgs.bubblewrap
    ];
    serviceConfig = {
      ExecStart = "${cfg.package}/bin/patchhub ${lib.escapeShellArgs command}";
      EnvironmentFile = lib.optional (cfg.environmentFile != null) cfg.environmentFile;
      User = "patchhub";
      Group = "patchhub";
      StateDirectory = "patchhub";
      StateDirectoryMode = "0700";
      # patchhub ends its own children. A signal to them all would be recorded as failed work.
      KillMode = "mixed";
      # No stricter: bubblewrap needs user namespaces, and a /proc that is not masked.
      ProtectSystem = "strict";
      ProtectHome = true;
      PrivateTmp = true;
    };
  };

  lasting =
    unit:
    unit
    // {
      wantedBy = [ "multi-user.target" ];
      serviceConfig = unit.serviceConfig // {
        Restart = "on-failure";
        RestartSec = 5;
      };
    };

  server = service "patchhub server" (
    [ "serve" "--host" cfg.host "--port" (toString cfg.port) ]
    ++ lib.optionals (cfg.catalog != null) [ "--sync" "${cfg.catalog}" ]
    ++ lib.optional (!cfg.server.worker) "--no-worker"
  ) { };

  worker = name: {
    name = "patchhub-worker-${name}";
    value = lasting (
      service "patchhub worker ${name}" (
        [ "worker" ] ++ builtins.concatMap (queue: [ "--queue" queue ]) cfg.workers.${name}.queues
      ) cfg.workers.${name}.settings
    );
  };

  cleaner = service "patchhub clean-up" [ "clean" "--days" (toString cfg.keepDays) ] { } // {
    startAt = "weekly";
  };

  switch =
    description:
    mkOption {
      inherit description;
      type = types.bool;
      default = true;
    };

  variables =
    description:
    mkOption {
      inherit description;
      type = types.attrsOf types.str;
      default = { };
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
    settings = variables "PATCHHUB_ variables for every unit. All users can read them: keep secrets out.";
    schedule = mkOption {
      type = types.nullOr types.str;
      default = "0 3 * * *";
      description = "When the nightly pass runs, as a cron line in UTC; null for never.";
    };
    keepDays = mkOption {
      type = types.nullOr types.ints.unsigned;
      default = 30;
      description = "Each week, remove the caches that were not used in this many days; null for never.";
    };
    server.enable = switch "Run the server. Without it, this machine only has workers.";
    server.worker = switch "Let the server hold a worker.";
    workers = mkOption {
      default = { };
      description = "Further workers, each a unit patchhub-worker-NAME.";
      type = types.attrsOf (
        types.submodule {
          options.queues = mkOption {
            type = types.listOf (types.enum [ "rebase" "build" "gpu" ]);
            default = [ ];
            description = "The queues to take tasks from. Empty for all that this machine can do.";
          };
          options.settings = variables "PATCHHUB_ variables for this worker alone.";
        }
      );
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

    systemd.services = builtins.listToAttrs (
      lib.optional cfg.server.enable {
        name = "patchhub";
        value = lasting server;
      }
      ++ map worker (builtins.attrNames cfg.workers)
      ++ lib.optional (cfg.keepDays != null) {
        name = "patchhub-clean";
        value = cleaner;
      }
    );
  };
}
