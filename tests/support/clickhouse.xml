<!-- One shard of the tests. It serves as its own file of users. -->
<yandex>
    <logger><level>warning</level><console>1</console></logger>
    <listen_host>127.0.0.1</listen_host>
    <http_port>{port}</http_port>
    <path>./</path>
    <timezone>UTC</timezone>
    <mark_cache_size>268435456</mark_cache_size>
    <compression><case><method>zstd</method><level>6</level></case></compression>

    <users_config>config.xml</users_config>
    <default_profile>default</default_profile>
    <profiles><default><fsync_metadata>0</fsync_metadata></default></profiles>
    <quotas><default/></quotas>
    <users>
        <default>
            <password/>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>default</profile>
            <quota>default</quota>
        </default>
    </users>
</yandex>
